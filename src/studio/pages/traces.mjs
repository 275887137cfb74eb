// The decision traces that programs have sent.

import { badge, bar, empty, h, icon, table, worded } from "./dom.mjs";
import { traceGraph } from "./evidence.mjs";
import { ask } from "./server.mjs";
import { count, when } from "./words.mjs";

const LIMIT = 50;

/** @param {Trace} trace */
const name = ({ title, entity_type, entity_id }) => title ?? `${entity_type} ${entity_id}`;

/** @param {string} id */
async function tracePage(id) {
  const route = `traces/${encodeURIComponent(id)}`;
  const [trace, { tree }] = /** @type {[Trace, { tree: Tree }]} */ (
    await Promise.all([ask(`GET /api/${route}`), ask(`GET /studio/${route}`)])
  );
  const back = h("a", { class: "button quiet square", href: "#/traces", "aria-label": "All traces" }, icon("back"));
  return h(
    "div",
    "page",
    bar(
      back,
      h("h1", "clipped", name(trace)),
      h("span", "faint clipped", `${trace.workflow_id} · ${when(trace.started_at)}`),
    ),
    traceGraph(tree),
  );
}

/** @type {Page} */
export async function tracesPage([kind, which]) {
  if (kind === "one") return tracePage(which);
  const page = Number(which) || 1;
  /** @type {{ traces: Trace[], total: number }} */
  const { traces, total } = await ask(`GET /api/traces?limit=${LIMIT}&page=${page}`);
  const head = bar(h("h1", {}, "Traces"), total > 0 && h("span", "faint", count(total, "decision")));
  const words =
    "A trace records why a model decided. Send some to this address with the key that `promptmgr trace serve` prints, or through `promptmgr trace mcp`. A suite's own traces are with its cases, under Runs.";
  if (!total) return h("div", "page", head, empty("No traces yet", worded(words)));
  const row = (/** @type {Trace} */ trace) => {
    const link = h("a", { href: `#/traces/one/${encodeURIComponent(trace.trace_id)}` }, name(trace));
    return [
      link,
      trace.decision?.action,
      badge(trace.validation_status ?? trace.status),
      trace.workflow_id,
      when(trace.started_at),
    ];
  };
  const names = ["About", "Decision", "Status", "Workflow", "Started"];
  const turn = (/** @type {number} */ to, /** @type {string} */ label) =>
    h("a", { class: "button", href: `#/traces/page/${to}` }, label);
  return h(
    "div",
    "page",
    head,
    h(
      "div",
      "scroller",
      h(
        "div",
        "column wide",
        table(names, traces.map(row)),
        h("div", "row", page > 1 && turn(page - 1, "Newer"), page * LIMIT < total && turn(page + 1, "Older")),
      ),
    ),
  );
}
