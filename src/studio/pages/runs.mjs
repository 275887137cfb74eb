// A suite's history, and the way to start a run.

import { badge, bar, button, empty, h, icon, redraw, remembered, table, worded } from "./dom.mjs";
import { field, input, onChange, plainly, select } from "./forms.mjs";
import { dialog } from "./overlay.mjs";
import { legend, plot } from "./plot.mjs";
import { ask, follow, known } from "./server.mjs";
import { duration, modelOfRun, money, percent, when } from "./words.mjs";

/** @param {Run} run */
export const marks = ({ partial, filtered, replayed }) => [
  partial && badge("stopped", "flaky"),
  filtered && badge("some cases", "tag"),
  replayed && badge("replayed", "tag"),
];

/** @param {string} id @param {string} [version] */
export async function runDialog(id, version) {
  const suite = /** @type {Suite[]} */ (await ask("GET /studio/suites")).find((it) => it.id === id);
  if (!suite) throw new Error(`there is no suite \`${id}\``);
  // A model that is named here replaces an app's own, so none is filled in for an app.
  const usualModels = suite.isApp ? {} : suite.models;
  const rules = suite.isApp ? { placeholder: "The app's own" } : { required: true };
  const model = input("model", usualModels[suite.provider ?? ""], rules);
  const provider = onChange(
    select("provider", plainly(known.setup.projectProviders.map((it) => it.name)), suite.provider),
    ({ value }) => (model.value = usualModels[value] ?? ""),
  );
  const fields = [
    suite.versions.length > 0 &&
    field("Prompt version", select("promptVersion", plainly(suite.versions.toReversed()), version ?? suite.current)),
    field("Provider", provider),
    field("Model", model),
    field(
      "Replay recordings",
      h("input", { type: "checkbox", name: "replay" }),
      "Needs no key. Otherwise every case is a paid call.",
    ),
  ];
  const submit = async (/** @type {Record<string, string>} */ values) => {
    const order = { ...values, suite: id, model: values.model || null, replay: Boolean(values.replay) };
    await ask("POST /studio/started", order);
    location.hash = "#/live";
  };
  dialog(`Run ${id}`, fields, { verb: "Start the run", submit });
}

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
      h("b", {}, run.of ? percent(run.passed / run.of) : "none"),
      h("span", "faint", ` ${run.passed}/${run.of}`),
    ];
    return [
      pick(run),
      h("a", { href: `#/run/${run.id}` }, run.label),
      rate,
      modelOfRun(run),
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
  const plots = [
    plot("Pass rate", whole, (run) => run.passed / run.of, percent, "No whole run yet.", 1),
    plot(
      "Cost a case",
      whole,
      (run) => run.costUsd,
      money,
      whole.length ? "Unknown. Add the model's prices to the config." : "No whole run yet.",
    ),
    plot("Latency", whole, (run) => run.latencyMs, duration, "No whole run yet."),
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
    const runs = /** @type {Run[]} */ (await ask("GET /studio/runs")).filter((run) => run.suite === id);
    if (drawn !== JSON.stringify(runs))
      redraw(
        column,
        runs.length ? history(runs) : empty("No runs yet", worded("Start one here, or with `promptmgr run`."), start()),
      );
    drawn = JSON.stringify(runs);
  };
  const tellProgress = async () => {
    /** @type {Started | null} */
    const started = await ask("GET /studio/started");
    progress.textContent = started?.isRunning ? `Running: ${started.done.length} of ${started.total}` : "";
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
