// What comes with a reply, in a thread and in a run alike: tool calls, findings and traces.

import { canvas } from "./canvas.mjs";
import { breakable, button, h, icon } from "./dom.mjs";
import { dialog } from "./overlay.mjs";
import { asText, duration, modelLabel } from "./words.mjs";

/** @param {ToolRecord} log */
export const toolLog = ({ name, args, result, errorMessage, logs }) =>
  h(
    "details",
    `tool ${errorMessage ? "failed" : ""}`,
    h("summary", "clipped", h("b", {}, name), " ", h("span", "faint", JSON.stringify(args))),
    h("pre", {}, asText(args)),
    logs && h("pre", "faint", logs),
    h("pre", {}, errorMessage ?? asText(result)),
  );

/** @param {StoredMessage} said */
export const turn = ({ role, content, tool, note }) =>
  tool ? toolLog(tool) : content && namedText(note ? `${role} (${note})` : role, content, role);

/** @param {string} name @param {string} text @param {string} [kind] */
const namedText = (name, text, kind = "") =>
  h("div", `turn ${kind}`, h("b", "faint", name), h("pre", {}, breakable(text)));

/** @param {CallHeading} call @param {number} number */
function callHeading(call, number) {
  const [tokensIn, tokensOut] = [call.usage.input_tokens, call.usage.output_tokens].map((it) => it.toLocaleString("en"));
  const facts = `${modelLabel(call)} · ${tokensIn} tokens in, ${tokensOut} out · ${duration(call.latencyMs)}`;
  return h("h3", "clipped", `Call ${number} `, h("span", "faint", facts));
}

/** An app's input, each of its calls to a model in order, and what came out. @param {AppRecord} app @param {StoredMessage[]} messages */
export function appSample({ input, logs, response, text }, messages) {
  /** @type {HTMLElement[]} */
  const calls = [];
  for (const said of messages) {
    if (said.call) calls.push(h("section", "stack call", callHeading(said.call, calls.length + 1)));
    calls.at(-1)?.append(turn(said) || "");
  }
  return [
    namedText("input", input, "user"),
    calls,
    logs?.trim() && namedText("the app printed", logs),
    response !== undefined && namedText("response", asText(response)),
    text !== undefined && namedText("output", text),
  ];
}

/** The decision on top, and below it what speaks for and against. @param {Tree} tree */
export function traceGraph({ decision, rationale, grade, branches, facts }) {
  const latest = [0];
  const cards = branches.map(({ rails }, at) => ({
    id: (latest[rails.length] = at + 1),
    parent: latest[rails.length - 1],
  }));
  const describe = (/** @type {number} */ id) => {
    const branch = branches[id - 1];
    if (!branch) return { tone: "decision", head: decision, note: "", text: rationale ?? "" };
    const text = branch.text ? `${branch.title}. ${branch.text}` : branch.title;
    return {
      tone: branch.supports_decision ? "for" : "against",
      head: branch.is_pro ? "Pro" : "Con",
      note: branch.notes,
      text,
    };
  };
  const detail = h("p", { role: "status" });
  const view = canvas({
    label: "Decision trace",
    describe: (id) => {
      const { tone, head, note, text } = describe(id);
      return [tone, [h("span", "row", h("b", {}, head), h("span", "faint clipped", note)), h("span", "words", text)]];
    },
    select: (id) =>
      (detail.textContent = id === undefined ? "" : [describe(id).text, describe(id).note].filter(Boolean).join(" · ")),
  });
  view.show([{ id: 0, parent: null }, ...cards]);
  const all = [["trace", grade], ...facts].map(([label, fact]) => [h("dt", "faint", label), h("dd", {}, fact)]);
  return h("div", "trace", view.element, detail, h("dl", {}, all));
}

/** @param {Evidence} verdict */
export const findings = ({ lines, tree }) => [
  lines.length > 0 &&
    h(
      "pre",
      "findings",
      lines.map(({ lead, value, tone }) => [lead, h("span", tone, value), "\n"]),
    ),
  tree &&
    h(
      "div",
      {},
      button([icon("branch"), "Show the trace"], () => dialog("Decision trace", traceGraph(tree), { isWide: true })),
    ),
];
