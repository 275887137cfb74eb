// The decision traces that programs have sent.

import { backLink, badge, bar, empty, h, table, worded } from "./dom.mjs";
import { ask } from "./server.mjs";
import { traceGraph } from "./trace-graph.mjs";
import { count, when } from "./words.mjs";

/** @param {string} id */
async function tracePage(id) {
  /** @type {DrawnTrace} */
  const { outline, tree } = await ask(`GET /studio/traces/${encodeURIComponent(id)}`);
  const head = bar(
    backLink("#/traces", "All traces"),
    h("h1", "clipped", outline.name),
    h("span", "faint clipped", `${outline.workflow} · ${when(outline.startedAt)}`),
  );
  return h("div", "page", head, h("div", "scroller", h("div", "column", traceGraph(tree))));
}

/** @type {Page} */
export async function tracesPage([kind, which]) {
  if (kind === "one") return tracePage(which);
  const page = Number(which) || 1;
  /** @type {TraceList} */
  const { traces, total, hasOlder } = await ask(`GET /studio/traces?page=${page}`);
  const head = bar(h("h1", {}, "Traces"), total > 0 && h("span", "faint", count(total, "decision")));
  const words =
    "A trace records why a model decided. Send some to this address with the key that `promptmgr trace serve` prints, or through `promptmgr trace mcp`. A suite's own traces are with its cases, under Runs.";
  if (!total) return h("div", "page", head, empty("No traces yet", worded(words)));
  const row = (/** @type {TraceOutline} */ { id, name, decision, status, workflow, startedAt }) => [
    h("a", { href: `#/traces/one/${encodeURIComponent(id)}` }, name),
    decision,
    badge(status),
    workflow,
    when(startedAt),
  ];
  const turn = (/** @type {number} */ to, /** @type {string} */ label) =>
    h("a", { class: "button", href: `#/traces/page/${to}` }, label);
  const list = table(["About", "Decision", "Status", "Workflow", "Started"], traces.map(row));
  const turns = h("div", "row", page > 1 && turn(page - 1, "Newer"), hasOlder && turn(page + 1, "Older"));
  return h("div", "page", head, h("div", "scroller", h("div", "column wide", list, turns)));
}
