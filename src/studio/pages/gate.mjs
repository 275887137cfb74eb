// The last verdict of the gate on a suite, with the lines that were blamed.

import { alerts, figures, overviewView, pairView } from "./digest.mjs";
import { backLink, badge, bar, empty, h, worded } from "./dom.mjs";
import { findingLines } from "./evidence.mjs";
import { ask } from "./server.mjs";
import { count, when, withArrows } from "./words.mjs";

/** @param {string} suite @returns {Promise<GateVerdict | null>} */
export const lastVerdict = (suite) => ask(`GET /studio/suites/${encodeURIComponent(suite)}/verdict`);

/** @param {Digest} digest */
const decisionBadge = ({ decision }) =>
  decision && badge(decision, decision === "INCONCLUSIVE" ? "undecided" : decision.toLowerCase());

/** @param {string} suite @param {GateVerdict} gate */
export const verdictLink = (suite, { verdict: { digest, endedAt } }) =>
  h(
    "a",
    { class: "panel verdict", href: `#/gate/${encodeURIComponent(suite)}` },
    h(
      "div",
      "row wraps",
      h("b", {}, "Last gate"),
      decisionBadge(digest),
      h("span", {}, worded(digest.totals)),
      h("span", "faint", `${withArrows(digest.versions)} · ${when(endedAt)}`),
    ),
  );

/** @type {Page} */
export async function gatePage([suite]) {
  const gate = await lastVerdict(suite);
  const title = [
    backLink(`#/runs/${encodeURIComponent(suite)}`, "All runs"),
    h("h1", "clipped", `${suite}: the last gate`),
  ];
  if (!gate)
    return h("div", "page", bar(title), empty("Not gated yet", worded("`promptmgr ci` leaves its verdict here.")));
  const { digest, endedAt, blamed } = gate.verdict;
  const blameOf = new Map(blamed);
  const caseView = (/** @type {DigestCase} */ { key, name, standing, blocks, account, findings }) =>
    h(
      "div",
      "stack",
      h(
        "div",
        "row wraps",
        badge(standing, blocks ? "fail" : standing),
        gate.run ? h("a", { href: `#/run/${gate.run}/${key}` }, name) : h("b", {}, name),
        h("span", "faint", account),
      ),
      findingLines([...findings, ...(blameOf.get(name) ?? [])]),
    );
  const others = blamed.filter(([name]) => digest.cases.every((it) => it.name !== name));
  const column = h(
    "div",
    "column wide",
    h("h2", {}, worded(digest.totals), " ", h("span", "faint", withArrows(digest.versions))),
    alerts(digest.alerts),
    digest.cases.map(caseView),
    digest.casesLeftOut > 0 && h("p", "faint", `The report has ${count(digest.casesLeftOut, "more case")}.`),
    others.map(([name, lines]) => h("div", "stack", h("b", {}, name), findingLines(lines))),
    digest.decision === "FAIL" &&
      !blamed.length &&
      h("p", "faint", worded("the lines that `ci --blame` or `promptmgr blame` finds are shown here.")),
    overviewView(digest.overview),
    digest.pairs.length > 0 && [h("h3", {}, "The judge's preferences"), h("div", "stack", digest.pairs.map(pairView))],
    figures(digest.facts),
  );
  return h(
    "div",
    "page",
    bar(title, decisionBadge(digest), h("span", "faint clipped wide-only", when(endedAt))),
    h("div", "scroller", column),
  );
}
