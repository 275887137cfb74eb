// The run that is under way.

import { badge, bar, button, empty, h, icon, redraw, worded } from "./dom.mjs";
import { ask, follow } from "./server.mjs";
import { count, modelOfRun, money } from "./words.mjs";

const MAX_ROWS = 60;

/** The first cases that did not pass, which are what a watcher waits for, and then the latest that did. @param {Started["done"]} done */
function rows(done) {
  const [failed, passed] = [false, true].map((wanted) => done.filter(([, outcome]) => (outcome === "pass") === wanted));
  const shown = [...failed, ...passed.reverse()].slice(0, MAX_ROWS);
  const rest = done.length - shown.length;
  return [
    shown.map(([id, outcome, reason]) =>
      h("div", "row", badge(outcome), id, reason && h("span", "faint clipped", worded(reason))),
    ),
    rest > 0 && h("p", "faint", `And ${rest.toLocaleString("en")} more. The finished run shows them all.`),
  ];
}

/** @param {Started} started */
function progress({ total, done, costUsd, isRunning }) {
  if (!total) return isRunning && "Checking the suite…";
  return `${done.length.toLocaleString("en")} of ${count(total, "case")}${costUsd ? ` · ${money(costUsd)}` : ""}`;
}

/** @type {Page} */
export async function livePage(_, signal) {
  const [title, target] = [h("h1", "clipped"), h("span", "faint clipped grow")];
  const [meter, tally] = [h("progress", { "aria-label": "Progress" }), h("div", "row wraps")];
  const [list, ending] = [h("div", "list"), h("div")];
  const stop = button([icon("stop"), "Stop"], () => ask("DELETE /studio/started"));
  const draw = async () => {
    /** @type {Started | null} */
    const started = await ask("GET /studio/started");
    if (signal.aborted) return;
    if (!started) return location.replace("#/runs");
    const { suite, version, model, total, done, isRunning, error, run } = started;
    if (!isRunning && run && !error) return location.replace(`#/run/${run}`);
    title.textContent = `${isRunning ? "Running " : ""}${suite}${version ? ` v${version}` : ""}`;
    target.textContent = model && modelOfRun({ model });
    [meter.max, meter.value, stop.hidden] = [total || 1, done.length, !isRunning];
    const outcomes = [...Map.groupBy(done, ([, outcome]) => outcome)].map(([outcome, group]) =>
      badge(`${group.length} ${outcome}`, outcome),
    );
    redraw(tally, h("span", "grow", progress(started)), outcomes);
    redraw(list, rows(done));
    const onward = h(
      "a",
      { class: "button", href: run ? `#/run/${run}` : "#/runs" },
      run ? "See what was finished" : "Back to the runs",
    );
    redraw(ending, error && empty("The run did not finish", worded(error), onward));
  };
  await follow(["progress"], draw, signal);
  return h(
    "div",
    "page",
    bar(title, target, stop),
    h("div", "scroller", h("div", "column", ending, meter, tally, list)),
  );
}
