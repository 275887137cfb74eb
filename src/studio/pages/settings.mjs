// The settings, of which each is saved as it is changed.

import { bar, button, h, redraw, worded } from "./dom.mjs";
import {
  filterFor,
  longTextSetting,
  modelSetting,
  modelTicks,
  numberSetting,
  section,
  switchSetting,
} from "./forms.mjs";
import { bankView, sheetView } from "./memory.mjs";
import { toast } from "./overlay.mjs";
import { providersTab } from "./providers.mjs";
import { ask, follow, known, on, saveSetting } from "./server.mjs";
import { toolsTab } from "./tools.mjs";
import { count } from "./words.mjs";

function modelsTab() {
  const ticks = modelTicks(known.setup.defaultModels, (models) => saveSetting(["chatModels"], models, true));
  return [
    section(
      "Chat",
      "A message goes to each of these, unless its thread has chosen others.",
      ticks.length
        ? [filterFor(ticks), h("div", "ticks", ticks)]
        : h("p", {}, h("a", { href: "#/settings/providers" }, "Add a provider"), " first."),
      numberSetting(
        "temperature",
        "Temperature",
        { min: 0, max: 2, step: 0.1, placeholder: "Unset" },
        "Many current models refuse one.",
      ),
      numberSetting("maxTokens", "Most tokens in a reply", { min: 1, placeholder: "Unset" }),
      longTextSetting("systemPrompt", "Default system prompt", "The root of a new thread, unless its folder has one."),
    ),
    section(
      "Helpers",
      "A small, cheap model does for these.",
      modelSetting("compressionModel", "Compression model", "The first chat model"),
      modelSetting("titleModel", "Title model", "The compression model"),
    ),
  ];
}

/** @param {AbortSignal} signal */
async function memoryTab(signal) {
  const [profile, bank] = [h("div"), await bankView(null, signal)];
  await follow(
    ["profile"],
    async () =>
      redraw(
        profile,
        sheetView("profile", await ask("GET /studio/profile"), (edited) => ask("PUT /studio/profile", edited)),
      ),
    signal,
  );
  const embed = async () => {
    if (!known.setup.settings.memory.embeddingModel) throw new Error("choose an embedding model first");
    toast(`embedded ${count(await ask("POST /studio/embeddings"), "item")}`);
  };
  return () => [
    known.setup.writerFault &&
      h(
        "p",
        { class: "failure", role: "alert" },
        h(
          "span",
          {},
          worded(`the writer's last try failed: ${known.setup.writerFault}. Its model is chosen under Writer, below.`),
        ),
      ),
    section("Memory", "", switchSetting("memory.enabled", "Use memory", "Off, nothing is added, searched or written.")),
    section("User Profile", "Added to the context with a thread's first message.", profile),
    section("Memory Bank", "", bank),
    section(
      "In the context",
      "",
      switchSetting(
        "memory.autoInject",
        "Add memory by itself",
        "The profile and the folder's doc at first, and the best hits with every message.",
      ),
      switchSetting("memory.searchTool", "Let models search memory"),
      switchSetting("memory.recent", "Add recent messages", "From the latest other thread in the same folder."),
      numberSetting("memory.recentCount", "Recent messages", { min: 0, max: 50 }),
      numberSetting(
        "memory.topKUser",
        "Memories for each message",
        { min: 0, max: 20 },
        "Outside folders. A folder has its own numbers.",
      ),
      numberSetting("memory.autoCap", "Most automatic memories in a thread", { min: 0, max: 200 }),
      numberSetting("memory.pinnedCap", "Most pinned memories in a thread", { min: 0, max: 200 }),
    ),
    section(
      "Writer",
      "It costs one more call for each of your messages.",
      modelSetting("memory.writerModel", "Writer model", "The first chat model"),
      switchSetting("memory.writesProfile", "Update the profile"),
      switchSetting("memory.writesDoc", "Update the folder's doc"),
      switchSetting("memory.writesBank", "Update the bank"),
      switchSetting(
        "memory.forcesMemory",
        "Always remember a first message",
        "Word for word, even if it is only a question.",
      ),
      switchSetting("memory.forcesDocPatch", "Start an empty doc from a first message"),
    ),
    section(
      "Embeddings",
      "Without them, memories are found by their words.",
      modelSetting("memory.embeddingModel", "Embedding model", "None"),
      h("div", {}, button("Re-embed", embed)),
    ),
  ];
}

/** @type {Record<string, [string, (signal: AbortSignal) => Promise<() => Child>]>} */
const TABS = {
  providers: ["Providers", async () => providersTab],
  models: ["Default models", async () => modelsTab],
  memory: ["Memory", memoryTab],
  tools: ["Tools", async () => toolsTab],
};

/** @type {Page} */
export async function settingsPage([wanted], signal) {
  const tab = Object.hasOwn(TABS, wanted) ? wanted : "providers";
  const [column, content] = [h("div", "column"), await TABS[tab][1](signal)];
  redraw(column, content());
  on("setup", (isNews) => isNews && redraw(column, content()), signal);
  const links = Object.entries(TABS).map(([name, [label]]) =>
    h("a", { href: `#/settings/${name}`, "aria-current": name === tab ? "page" : null }, label),
  );
  return h(
    "div",
    "page",
    bar(h("h1", {}, "Settings")),
    h("nav", { class: "tabs", "aria-label": "Settings" }, links),
    h("div", "scroller", column),
  );
}
