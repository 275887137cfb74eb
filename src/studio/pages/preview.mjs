// What each model would get, as it stands in the request.

import { button, h, redraw, worded } from "./dom.mjs";
import { dialog } from "./overlay.mjs";
import { count, modelLabel } from "./words.mjs";
/** @import { Conversation } from "./conversation.mjs" */

export const NOT_STREAMED = "This provider's tools go as JSON, so while any are on, a reply comes all at once.";

/** @param {ShownRequest} request */
function requestView({ messages, tools, isStreamed, body }) {
  const tokens = messages.reduce((sum, message) => sum + message.tokens, 0);
  return [
    h(
      "p",
      "faint",
      `${count(messages.length, "message")}, about ${count(tokens, "token")}.`,
      tools.length > 0 && ` Beside them go the tools ${tools.join(", ")}.`,
      !isStreamed && ` ${NOT_STREAMED}`,
    ),
    messages.map(({ role, tokens, text }) =>
      h("div", `turn ${role}`, h("b", "faint", `${role} · ${count(tokens, "token")}`), h("pre", {}, text)),
    ),
    h("details", "tool", h("summary", {}, "The whole request"), h("pre", {}, body)),
  ];
}

/** @param {Conversation} talk @param {string} message */
export async function preview(talk, message) {
  /** @type {Preview[]} */
  const previews = await talk.ask("POST preview", { message });
  const view = h("div", "stack");
  const draw = (/** @type {Preview} */ shown) => {
    const tab = (/** @type {Preview} */ it) =>
      button(h("span", "clipped", modelLabel(it.model)), () => draw(it), { "aria-pressed": it === shown });
    redraw(
      view,
      h("div", "siblings", previews.map(tab)),
      shown.request ? requestView(shown.request) : h("p", "problem", worded(shown.problem ?? "")),
    );
  };
  draw(previews[0]);
  dialog("What the model gets", view, { isWide: true });
}
