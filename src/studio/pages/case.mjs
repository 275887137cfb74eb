// One case in full: its samples in a run, and how it fared in the others.

import { badge, button, h, icon, labelled, redraw } from "./dom.mjs";
import { appSample, findings, namedText, turn } from "./evidence.mjs";
import { ask } from "./server.mjs";
import { createAndOpen } from "./sidebar.mjs";
import { asText, when } from "./words.mjs";

/** @param {RunCase | CaseInRun} result */
export const outcomeOf = ({ outcome, isFlaky }) => (isFlaky ? "flaky" : outcome);

/** @param {CaseDetail} detail @param {Child} [action] */
export function samplesView({ prompt, expected, samples, telling }, action) {
  const view = h("div", "stack");
  const draw = (/** @type {number} */ shown) => {
    const { outcome, messages, evidence, app, measures, verdicts } = samples[shown];
    const tab = (/** @type {Sample} */ it, /** @type {number} */ at) =>
      button([h("i", `dot ${it.outcome}`), at + 1], () => draw(at), {
        "aria-pressed": at === shown,
        "aria-label": `Sample ${at + 1}`,
      });
    redraw(
      view,
      h("div", "row", badge(outcome), h("span", "grow"), action),
      samples.length > 1 && h("div", "siblings", samples.map(tab)),
      findings(evidence),
      prompt && h("details", "tool", h("summary", {}, "System prompt"), h("pre", {}, prompt)),
      app ? appSample(app, messages) : messages.map(turn),
      expected !== null && namedText("expected", asText(expected)),
      verdicts.map(([word, reason]) => namedText(`the judge says ${word}`, reason)),
      measures.length > 0 && namedText("measured", measures.join("\n")),
    );
  };
  draw(telling);
  return view;
}

/** @param {string} run @param {string} key @param {boolean} isInDataset */
export async function caseView(run, key, isInDataset) {
  const route = `/studio/runs/${run}/cases/${key}`;
  /** @type {CaseDetail | null} */
  const detail = await ask(`GET ${route}`);
  if (!detail) return h("p", "faint", "This run does not have the case.");
  const open = () => createAndOpen("thread", `POST ${route}`);
  return samplesView(
    detail,
    isInDataset && detail.canBeThread && button([icon("branch"), "Open as a thread"], open, { class: "primary" }),
  );
}

/** It fills in by itself, since all of the suite's reports have to be read for it. @param {string} run @param {string} key */
export function caseHistory(run, key) {
  const view = h("div", "history");
  const mark = (/** @type {CaseInRun} */ it) => {
    const { id, label, model, startedAt } = it.run;
    const words = `${outcomeOf(it)}${it.of > 1 ? ` ${it.passed}/${it.of}` : ""} · ${label} · ${model} · ${when(startedAt)}${it.wasDifferent ? " · the case was different then" : ""}`;
    return h(
      "a",
      {
        href: `#/run/${id}/${key}`,
        title: words,
        "aria-label": words,
        "aria-current": id === run ? "true" : null,
        class: it.wasDifferent && "different",
      },
      h("i", `dot ${outcomeOf(it)}`),
    );
  };
  const draw = (/** @type {CaseInRun[]} */ runs) => {
    const passed = runs.filter((it) => outcomeOf(it) === "pass").length;
    const words = h("span", "faint", `passed in ${passed} of its last ${runs.length} runs`);
    if (runs.length > 1)
      redraw(
        view,
        labelled([["History", h("div", "row wraps", h("span", "marks", runs.toReversed().map(mark)), words)]]),
      );
  };
  ask(`GET /studio/runs/${run}/cases/${key}/history`).then(draw);
  return view;
}
