// A suite's history, and the way to start a run.

import { badge, bar, button, empty, h, icon, redraw, remembered, table, worded } from "./dom.mjs";
import { onChange, plainly, select } from "./forms.mjs";
import { lastVerdict, verdictLink } from "./gate.mjs";
import { legend, plot } from "./plot.mjs";
import { ask, follow, known } from "./server.mjs";
import { runDialog } from "./start.mjs";
import { duration, money, when } from "./words.mjs";

/** @param {Run} run */
export const marks = ({ partial, filtered, replayed }) => [
  partial && badge("stopped", "flaky"),
  filtered && badge("some cases", "tag"),
  replayed && badge("replayed", "tag"),
];

/** @param {Run[]} runs */
function history(runs) {
  /** @type {Run[]} */
  let picked = [];
  const compare = button(
    "Compare the two",
    () =>
      (location.hash = `#/compare/${runs
        .filter((run) => picked.includes(run))
        .reverse()
        .map((run) => run.id)
        .join("/")}`),
    { disabled: true },
  );
  const pick = (/** @type {Run} */ run) =>
    onChange(
      h("input", { type: "checkbox", "aria-label": `Compare ${run.label} of ${when(run.startedAt)}` }),
      ({ checked }) => {
        picked = checked ? [...picked, run] : picked.filter((it) => it !== run);
        compare.disabled = picked.length !== 2;
      },
    );
  const row = (/** @type {Run} */ run) => {
    const rate = [
      h("b", {}, run.percent),
      h("span", "faint", ` ${run.passed}/${run.of}${run.ungraded ? `, ${run.ungraded} not graded` : ""}`),
    ];
    return [
      pick(run),
      h("a", { href: `#/run/${run.id}` }, run.label),
      rate,
      run.model,
      money(run.costUsd),
      duration(run.latencyMs),
      when(run.startedAt),
      marks(run),
    ];
  };
  const subject = runs.some((run) => run.isApp) ? "Subject" : "Prompt";
  const names = ["", subject, "Passed", "Model", "Cost a case", "Latency", "Started", ""];
  // A run of only some cases says little about the suite.
  const whole = runs.filter((run) => !run.partial && !run.filtered && run.of);
  const noRun = "No whole run yet.";
  const scoreNames = [...new Set(whole.flatMap((run) => run.scores.map(([name]) => name)))];
  const scorePlot = (/** @type {string} */ title) =>
    plot(whole, {
      title,
      measure: (run) => new Map(run.scores).get(title) ?? null,
      format: (mean) => String(Number(mean.toPrecision(3))),
      unknown: noRun,
    });
  const plots = [
    plot(whole, {
      title: "Pass rate",
      measure: (run) => parseFloat(run.percent),
      format: (percent) => `${percent}%`,
      unknown: noRun,
      top: 100,
    }),
    scoreNames.map(scorePlot),
    plot(whole, {
      title: "Cost a case",
      measure: (run) => run.costUsd,
      format: money,
      unknown: whole.length ? "Unknown. Add the model's prices to the config." : noRun,
    }),
    plot(whole, { title: "Latency", measure: (run) => run.latencyMs, format: duration, unknown: noRun }),
  ];
  return [
    h("div", "plots", plots),
    legend(whole),
    h(
      "div",
      "row",
      h("h2", {}, "Runs"),
      h("span", "faint grow", runs.length > 1 && "Tick two to see them side by side."),
      compare,
    ),
    table(names, runs.map(row)),
  ];
}

/** @type {Page} */
export async function runsPage([wanted], signal) {
  if (!known.setup.project)
    return h(
      "div",
      "page",
      bar(h("h1", {}, "Runs")),
      empty(
        "No project here",
        worded(
          "Start the studio in a folder with a promptmgr config to see its runs. `promptmgr init` writes an example.",
        ),
      ),
    );
  /** @type {Suite[]} */
  const suites = await ask("GET /studio/suites");
  const { id } = suites.find((it) => it.id === (wanted ?? remembered("suite").get())) ?? suites[0];
  remembered("suite").set(id);
  const [column, progress] = [h("div", "column wide"), h("a", { class: "clipped", href: "#/live" })];
  const start = () => button([icon("play"), "Run the suite"], () => runDialog(id), { class: "primary" });
  let drawn = "";
  const load = async () => {
    const [all, gate] = await Promise.all([/** @type {Promise<Run[]>} */ (ask("GET /studio/runs")), lastVerdict(id)]);
    const runs = all.filter((run) => run.suite === id);
    const state = JSON.stringify([runs, gate]);
    if (drawn === state) return;
    drawn = state;
    const list = runs.length
      ? history(runs)
      : empty("No runs yet", worded("Start one here, or with `promptmgr run`."), start());
    redraw(column, gate && verdictLink(id, gate), list);
  };
  const tellProgress = async () => {
    /** @type {Progress | null} */
    const started = await ask("GET /studio/started");
    progress.textContent = started?.isRunning ? `Running: ${started.finished} of ${started.total}` : "";
  };
  await Promise.all([follow(["runs"], load, signal), follow(["progress"], tellProgress, signal)]);
  // A run may have ended in a terminal meanwhile.
  addEventListener("focus", load, { signal });
  const chooser = onChange(
    select("suite", plainly(suites.map((it) => it.id)), id, { "aria-label": "Suite" }),
    ({ value }) => (location.hash = `#/runs/${encodeURIComponent(value)}`),
  );
  return h(
    "div",
    "page",
    bar(h("h1", "wide-only", "Runs"), chooser, h("span", "grow"), progress, start()),
    h("div", "scroller", column),
  );
}
