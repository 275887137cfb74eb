// What comes with a reply, in a thread and in a run alike: tool calls, findings and traces.

import { badge, breakable, button, h, icon } from "./dom.mjs";
import { dialog } from "./overlay.mjs";
import { traceGraph } from "./trace-graph.mjs";
import { asText, duration, modelLabel } from "./words.mjs";

/** @param {ToolRecord & { isRunning?: boolean }} log */
export const toolLog = ({ name, args, result, errorMessage, logs, isRunning }) =>
  h(
    "details",
    `tool ${errorMessage ? "failed" : ""}`,
    h(
      "summary",
      "clipped",
      h("b", {}, name),
      " ",
      isRunning && [badge("running", "writing"), " "],
      errorMessage ? h("span", "got", errorMessage) : h("span", "faint", JSON.stringify(args)),
    ),
    h("pre", {}, asText(args)),
    logs && h("pre", "faint", logs),
    result !== null ? h("pre", {}, asText(result)) : errorMessage && h("pre", {}, errorMessage),
  );

/** @param {StoredMessage} said */
export const turn = ({ role, content, tool, note }) =>
  tool ? toolLog(tool) : content && namedText(note ? `${role} (${note})` : role, content, role);

/** @param {string} name @param {string} text @param {string} [kind] */
export const namedText = (name, text, kind = "") =>
  h("div", `turn ${kind}`, h("b", "faint", name), h("pre", {}, breakable(text)));

/** @param {CallHeading} call @param {number} number */
function callHeading(call, number) {
  const [tokensIn, tokensOut] = [call.usage.input_tokens, call.usage.output_tokens].map((it) =>
    it.toLocaleString("en"),
  );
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

/** @param {string} title @param {ChangedLine[]} lines */
export const changes = (title, lines) =>
  lines.length > 0 &&
  h(
    "details",
    { class: "tool", open: lines.length < 12 },
    h("summary", {}, title),
    h(
      "pre",
      {},
      lines.map(({ sign, text }) => h("div", sign === "+" ? "wanted" : "got", `${sign} ${text}`)),
    ),
  );

/** @param {FindingLine[]} lines */
export const findingLines = (lines) =>
  lines.length > 0 &&
  h(
    "pre",
    "findings",
    lines.map(({ lead, value, tone }) => [lead, h("span", tone, value), "\n"]),
  );

/** @param {Evidence} verdict */
export const findings = ({ lines, tree }) => [
  findingLines(lines),
  tree &&
    h(
      "div",
      {},
      button([icon("branch"), "Show the trace"], () => dialog("Decision trace", traceGraph(tree), { isWide: true })),
    ),
];
