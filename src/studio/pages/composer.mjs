// Where a message is written, and its models and tools are chosen.

import { button, h, icon, iconButton } from "./dom.mjs";
import { messageDraft } from "./drafts.mjs";
import { filterFor, modelTicks, tick } from "./forms.mjs";
import { popup } from "./overlay.mjs";
import { known, on } from "./server.mjs";
/** @import { Conversation } from "./conversation.mjs" */

/** @type {[ToolName, string][]} */
const TOOLS = [
  ["search_memory", "Search memory"],
  ["web_search", "Web search"],
  ["mcp", "MCP servers"],
  ["exec_python", "Python"],
];

/** @param {Conversation} talk */
export function composer(talk) {
  const kept = messageDraft(talk.id);
  const chosen = () => (talk.thread.models.length ? talk.thread.models : known.setup.defaultModels);

  async function send() {
    const message = text.value;
    if (!message.trim()) return;
    kept.set((text.value = ""));
    await talk.ask("POST send", { message }).catch((error) => {
      kept.set((text.value = message + text.value));
      throw error;
    });
  }

  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send();
  };
  /** @type {HTMLTextAreaElement} */
  const text = h("textarea", {
    rows: 2,
    placeholder: "Write a message",
    "aria-label": "Message",
    value: kept.get(),
    onkeydown,
    oninput: () => kept.set(text.value),
  });

  /** @param {HTMLElement} anchor */
  function chooseModels(anchor) {
    const question = talk.thread.case && talk.path().find((node) => node.type === "user");
    const askThem =
      question &&
      button("Ask them now", () => (panel.hidePopover(), talk.ask("POST retry", { question: question.id })), {
        class: "primary",
      });
    const ticks = modelTicks(chosen(), (models) => talk.change("chooseModels", { models }));
    /** @type {HTMLElement} */
    const panel = popup(anchor, [
      filterFor(ticks),
      ticks,
      askThem,
      h("a", { href: "#/settings/providers" }, "Providers and models…"),
    ]);
  }

  /** @param {HTMLElement} anchor */
  function chooseTools(anchor) {
    const tools = new Set(talk.thread.tools);
    const entry = (/** @type {[ToolName, string]} */ [name, label]) => {
      const isReady = known.setup.readyTools.includes(name);
      const toggle = (/** @type {boolean} */ isOn) => (
        tools[isOn ? "add" : "delete"](name),
        talk.change("chooseTools", { tools: [...tools] })
      );
      return tick(
        [label, !isReady && h("small", {}, " off in Settings")],
        isReady && tools.has(name),
        toggle,
        !isReady,
      );
    };
    popup(anchor, [TOOLS.map(entry), h("a", { href: "#/settings/tools" }, "Set up tools…")]);
  }

  const [modelNames, toolCount] = [h("span", "clipped"), h("span", "faint")];
  const models = button([modelNames, icon("down")], chooseModels, { class: "quiet shrinks", "aria-label": "Models" });
  const tools =
    !talk.thread.case &&
    button(["Tools", toolCount, icon("down")], chooseTools, { class: "quiet", "aria-label": "Tools" });
  const stop = iconButton("stop", "Stop", () => talk.ask("POST stop"), { class: "square" });
  const draw = () => {
    modelNames.textContent =
      chosen()
        .map((it) => it.model)
        .join(", ") || "Choose a model";
    toolCount.textContent = String(
      talk.thread.tools.filter((name) => known.setup.readyTools.includes(name)).length || "",
    );
    stop.hidden = !talk.isStreaming;
  };
  talk.watch(draw);
  on("setup", draw, talk.signal);
  on("shown", () => text.focus(), talk.signal);
  const row = h(
    "div",
    "row",
    models,
    tools,
    h("span", "grow"),
    stop,
    iconButton("send", "Send", send, { class: "primary square" }),
  );
  return { element: h("div", "composer", text, row), draft: () => text.value };
}
