// The settings of web search, MCP servers and Python.

import { button, h, iconButton } from "./dom.mjs";
import { field, input, masked, numberSetting, offerUndo, onChange, section, select, textSetting } from "./forms.mjs";
import { mcpSection } from "./mcp.mjs";
import { dialog } from "./overlay.mjs";
import { known, saveSetting, setting } from "./server.mjs";

/** @param {string} name @param {string} service */
function searchKey(name, service) {
  const [mask, save] = [
    String(setting(`search.${name}`)),
    (/** @type {string} */ key) => saveSetting(["search", name], key),
  ];
  const change = () =>
    dialog(`${service} key`, field("Key", input("key", "", { type: "password", required: true })), {
      submit: ({ key }) => save(key),
    });
  const remove = async () => {
    await save("");
    offerUndo("The key", () => save(mask));
  };
  const state = mask
    ? [masked(mask), iconButton("trash", `Remove the ${service} key`, remove)]
    : button(`Add a ${service} key`.replace("a Exa", "an Exa"), change);
  return h("div", "field", h("span", {}, `${service} key`), h("span", "row", state));
}

/** @param {HTMLInputElement} box */
function switchPython(box) {
  if (!box.checked) return saveSetting(["python", "enabled"], false);
  box.checked = false;
  const warning = h(
    "p",
    {},
    "The code runs unsandboxed, with your files and your network. A web page or a document that a model reads can make it write harmful code.",
  );
  dialog("Let models run Python?", warning, {
    verb: "Switch it on",
    isGrave: true,
    submit: () => saveSetting(["python", "enabled"], true),
  });
}

export function toolsTab() {
  const { python } = known.setup.settings;
  return [
    h("p", "faint", "Set tools up here. Then choose them for a message, under Tools below the chat."),
    section(
      "Web search",
      "",
      textSetting(
        "search.service",
        "Service",
        select("service", [
          ["tavily", "Tavily"],
          ["exa", "Exa"],
        ]),
      ),
      searchKey("tavilyKey", "Tavily"),
      searchKey("exaKey", "Exa"),
      numberSetting("search.maxResults", "Results", { min: 1, max: 20 }),
      textSetting(
        "search.depth",
        "Depth",
        select("depth", [
          ["basic", "Basic"],
          ["advanced", "Advanced"],
        ]),
        "Only Tavily has one.",
      ),
      textSetting("search.url", "Address", input("url", "", { placeholder: "The service's own" }), "For a proxy."),
    ),
    mcpSection(),
    section(
      "Python",
      "",
      field(
        "Let models run Python",
        onChange(h("input", { type: "checkbox", checked: python.enabled }), switchPython),
        "It is not sandboxed.",
      ),
      textSetting("python.command", "Command", input("command")),
      numberSetting("python.timeoutSeconds", "Time limit in seconds", { min: 1, max: 120 }),
      numberSetting("python.maxOutput", "Output limit in characters", { min: 1000, max: 200_000 }),
    ),
  ];
}
