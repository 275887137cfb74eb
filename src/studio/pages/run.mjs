// One run, and two side by side.

import { caseHistory, caseView, outcomeOf } from "./case.mjs";
import { caseBrowser } from "./cases.mjs";
import { alerts, overviewView } from "./digest.mjs";
import { backLink, badge, bar, h } from "./dom.mjs";
import { changes } from "./evidence.mjs";
import { marks } from "./runs.mjs";
import { ask } from "./server.mjs";
import { when } from "./words.mjs";

/** @param {Run} run */
const back = ({ suite }) => backLink(`#/runs/${encodeURIComponent(suite)}`, "All runs");

/** @param {Run} run */
const outline = (run) => `${run.model} · ${when(run.startedAt)}`;

/** @param {Run} run */
const score = ({ passed, of, percent, ungraded, partial }) =>
  [`${passed} of ${of} passed (${percent})`, ungraded && `${ungraded} not graded`, partial && "then stopped"]
    .filter(Boolean)
    .join(", ");

/** @type {Page} */
export async function runPage([id, first]) {
  /** @type {[RunCases, Suite[]]} */
  const [{ run, overview, cases }, suites] = await Promise.all([
    ask(`GET /studio/runs/${id}`),
    ask("GET /studio/suites"),
  ]);
  const rows = cases.map((it) => ({
    key: it.key,
    name: it.id ?? it.key,
    isInDataset: it.id !== null,
    outcome: outcomeOf(it),
    note: [it.of > 1 && `${it.passed}/${it.of}`, it.knownFailure && `known failure: ${it.knownFailure}`, ...it.tags]
      .filter(Boolean)
      .join(" · "),
  }));
  const hasJudge = suites.some((suite) => suite.id === run.suite && suite.hasJudge);
  const head = bar(
    back(run),
    h("h1", "clipped", `${run.suite} ${run.label}`),
    badge(score(run), run.of && run.passed === run.of && !run.partial ? "pass" : "tag"),
    h("span", "faint clipped grow wide-only", outline(run)),
    h("span", "row wide-only", marks(run)),
    hasJudge && h("a", { class: "button", href: `#/label/${id}` }, "Label"),
  );
  const browser = caseBrowser(
    rows,
    async ({ key, isInDataset }) => [caseHistory(id, key), await caseView(id, key, isInDataset)],
    { first, overview: overviewView(overview) },
  );
  return h("div", "page", head, browser.element);
}

/** @type {Page} */
export async function comparePage([beforeId, nowId]) {
  /** @type {RunComparison} */
  const { before, now, prompt, digest } = await ask(`GET /studio/runs/${nowId}/since/${beforeId}`);
  const rows = digest.cases.map((it) => ({ ...it, outcome: it.standing, note: it.account }));
  const side = async (/** @type {Run} */ run, /** @type {DigestCase} */ { key, isInDataset }) =>
    h(
      "div",
      "stack",
      h("h3", "clipped", `${run.label} `, h("span", "faint", outline(run))),
      await caseView(run.id, key, isInDataset),
    );
  const named = (/** @type {Run} */ run) => h("span", {}, h("b", {}, `${run.label} · ${run.model}`), ` ${score(run)}`);
  const summary = h(
    "div",
    "summary stack",
    h("div", "row wraps", named(before), "→", named(now)),
    alerts(digest.alerts),
    changes("The prompt's change", prompt),
  );
  const browser = caseBrowser(
    rows,
    async (row) => h("div", "sides", await Promise.all([side(before, row), side(now, row)])),
    { overview: overviewView(digest.overview), nothing: "No case changed." },
  );
  return h("div", "page", bar(back(now), h("h1", "clipped", `${now.suite}: two runs`)), summary, browser.element);
}
