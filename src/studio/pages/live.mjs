// The run that is under way.

import { samplesView } from "./case.mjs";
import { caseBrowser } from "./cases.mjs";
import { bar, button, h, icon, redraw, worded } from "./dom.mjs";
import { ask, follow } from "./server.mjs";
import { count, money } from "./words.mjs";

/** @param {Progress} progress */
function tallyOf({ total, finished, costUsd, isRunning }) {
  if (!total) return isRunning ? "Checking the suite…" : "";
  return `${finished.toLocaleString("en")} of ${count(total, "case")}${costUsd ? ` · ${money(costUsd)}` : ""}`;
}

/** @param {Progress} progress */
const failure = ({ error, run }) =>
  error &&
  h(
    "div",
    { class: "failure", role: "alert" },
    h("span", "grow", h("b", {}, "The run did not finish. "), worded(error)),
    h(
      "a",
      { class: "button", href: run ? `#/run/${run}` : "#/runs" },
      run ? "See what was finished" : "Back to the runs",
    ),
  );

/** @type {Page} */
export async function livePage(_, signal) {
  const [title, target] = [h("h1", "clipped"), h("span", "faint clipped grow")];
  const [meter, tally, ending] = [h("progress", { "aria-label": "Progress" }), h("p", "tally"), h("div")];
  const stop = button([icon("stop"), "Stop"], () => ask("DELETE /studio/started"));
  const describe = async (/** @type {CaseRow} */ { key }) => samplesView(await ask(`GET /studio/started/cases/${key}`));
  const browser = caseBrowser([], describe, { nothing: "No case has finished yet." });
  let [known, startedAt] = [0, ""];
  const draw = async () => {
    /** @type {Progress | null} */
    const progress = await ask(`GET /studio/started?from=${known}`);
    if (signal.aborted) return;
    if (!progress) return location.replace("#/runs");
    // Another tab has started the next run.
    if ((startedAt ||= progress.startedAt) !== progress.startedAt) return location.reload();
    const { suite, label, model, total, finished, cases, isRunning, error, run } = progress;
    if (!isRunning && run && !error)
      return location.replace(`#/run/${[run, browser.chosen()?.key].filter(Boolean).join("/")}`);
    title.textContent = [isRunning && "Running", suite, label].filter(Boolean).join(" ");
    target.textContent = model;
    meter.max = total || 1;
    meter.value = finished;
    stop.hidden = !isRunning;
    tally.textContent = tallyOf(progress);
    redraw(ending, failure(progress));
    known += cases.length;
    if (cases.length)
      browser.add(cases.map(({ key, id, outcome, reason }) => ({ key, name: id, outcome, note: reason ?? "" })));
  };
  await follow(["progress"], draw, signal);
  return h("div", "page", bar(title, target, stop), h("div", "summary stack", meter, tally, ending), browser.element);
}
