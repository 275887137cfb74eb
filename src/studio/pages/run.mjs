// One run, and two side by side.

import { caseBrowser, caseView } from "./cases.mjs";
import { badge, bar, h, icon, worded } from "./dom.mjs";
import { marks } from "./runs.mjs";
import { ask } from "./server.mjs";
import { modelOfRun, percent, when } from "./words.mjs";

/** @param {string} suite */
const back = (suite) =>
  h(
    "a",
    { class: "button quiet square", href: `#/runs/${encodeURIComponent(suite)}`, "aria-label": "All runs" },
    icon("back"),
  );

/** @param {Run} run */
const outline = (run) => `${modelOfRun(run)} · ${when(run.startedAt)}`;

/** @param {Run} run */
const score = ({ passed, of, ungraded, partial }) =>
  [
    of ? `${passed} of ${of} passed (${percent(passed / of)})` : "nothing was graded",
    of && ungraded && `${ungraded} not graded`,
    partial && "then stopped",
  ]
    .filter(Boolean)
    .join(", ");

/** @type {Page} */
export async function runPage([id]) {
  /** @type {{ run: Run, cases: (CaseRow & { tags: string[], passed: number, of: number, knownFailure: string | null })[] }} */
  const { run, cases } = await ask(`GET /studio/runs/${id}`);
  const rows = cases.map((it) => ({
    ...it,
    note: [
      it.of > 1 ? `${it.passed}/${it.of}` : [],
      it.knownFailure ? `known failure: ${it.knownFailure}` : [],
      it.tags,
    ]
      .flat()
      .join(" · "),
  }));
  const head = bar(
    back(run.suite),
    h("h1", "clipped", `${run.suite} ${run.label}`),
    badge(score(run), run.of && run.passed === run.of && !run.partial && !run.ungraded ? "pass" : "tag"),
    h("span", "faint clipped grow wide-only", outline(run)),
    h("span", "row wide-only", marks(run)),
  );
  return h(
    "div",
    "page",
    head,
    caseBrowser(rows, (row) => caseView(id, row.key, row.id !== null)),
  );
}

/** @typedef {{ passed: number, of: number } | null} Rate */
/** @typedef {{ caseId: string | null, hashedCaseId: string, standing: string, baseline: Rate, candidate: Rate }} Change */

/** @type {Page} */
export async function comparePage([beforeId, nowId]) {
  /** @type {{ before: Run, now: Run, prompt: [string, number, string][], verdict: { cases: Change[], alerts: { text: string }[], notes: { text: string }[] } }} */
  const { before, now, prompt, verdict } = await ask(`GET /studio/runs/${nowId}/since/${beforeId}`);
  const rate = (/** @type {Rate} */ it) => (it ? `${it.passed}/${it.of}` : "none");
  const rows = verdict.cases.map((it) => ({
    key: it.hashedCaseId,
    id: it.caseId,
    outcome: it.standing,
    note: `${rate(it.baseline)} → ${rate(it.candidate)}`,
  }));
  const side = async (/** @type {Run} */ run, /** @type {CaseRow} */ row) =>
    h(
      "div",
      "stack",
      h("h3", "clipped", `${run.label} `, h("span", "faint", outline(run))),
      await caseView(run.id, row.key, row.id !== null).catch((error) => h("p", "faint", worded(error.message))),
    );
  const lines = prompt.map(([sign, , text]) =>
    h("div", { "+": "wanted", "-": "got" }[sign] ?? "faint", `${sign} ${text}`),
  );
  const summary = h(
    "div",
    "summary stack",
    h(
      "div",
      {},
      h("b", {}, before.label),
      ` ${score(before)}  →  `,
      h("b", {}, now.label),
      ` ${score(now)}`,
    ),
    [...verdict.alerts, ...verdict.notes].map(({ text }) => h("p", "faint", worded(text))),
    lines.length > 0 &&
      h(
        "details",
        { class: "tool", open: lines.length < 12 },
        h("summary", {}, "The prompt's change"),
        h("pre", {}, lines),
      ),
  );
  const browser = caseBrowser(
    rows,
    async (row) => h("div", "sides", await Promise.all([side(before, row), side(now, row)])),
    rows.length ? undefined : "No case changed.",
  );
  return h("div", "page", bar(back(now.suite), h("h1", "clipped", `${now.suite}: two runs`)), summary, browser);
}
