// The settings of web search, MCP servers and Python.

import { button, h, iconButton, redraw } from "./dom.mjs";
import { area, field, input, masked, numberSetting, onChange, section, select, textSetting, tick } from "./forms.mjs";
import { dialog } from "./overlay.mjs";
import { ask, known, saveSetting, setting } from "./server.mjs";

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
  const state = mask
    ? [masked(mask), iconButton("trash", `Remove the ${service} key`, () => save(""))]
    : button(`Add a ${service} key`.replace("a Exa", "an Exa"), change);
  return h("div", "field", h("span", {}, `${service} key`), h("span", "row", state));
}

/**
 * Reads one server, or a map of them as other programs' settings have it.
 * @param {string} text @param {string} token
 */
function serversIn(text, token) {
  const given = JSON.parse(text);
  /** @type {[string, Record<string, unknown>][]} */
  const all =
    given.command || given.url
      ? [[given.name ?? given.id ?? (given.url ? new URL(given.url).hostname : given.command), given]]
      : Object.entries(given.mcpServers ?? given);
  if (!all.length || all.some(([, server]) => !server?.command && !server?.url))
    throw new Error("each server needs a `url` or a `command`");
  if (token && all.filter(([, server]) => server.url).length > 1)
    throw new Error("a token is for one server; add the others apart");
  return all.map(([name, { type, transport, timeout, disabled, url, command, args, env, headers }]) => {
    const [kind, limit] = [
      String(transport ?? type ?? (command ? "stdio" : "http")).toLowerCase(),
      Number(timeout ?? 60),
    ];
    // Some programs count it in milliseconds.
    return {
      name,
      transport: kind,
      url,
      command,
      args,
      env,
      headers,
      enabled: !disabled,
      token: url ? token : "",
      timeoutSeconds: Math.ceil(limit > 3600 ? limit / 1000 : limit),
    };
  });
}

function addServers() {
  const example = '{"mcpServers": {"docs": {"url": "http://127.0.0.1:3000/mcp"}}}';
  const fields = [
    field(
      "JSON",
      area("json", "", { required: true, rows: 8, class: "code", placeholder: example }),
      "One server or an mcpServers map. A command runs on this machine, with your rights.",
    ),
    field("Bearer token", input("token", "", { type: "password", placeholder: "If it needs one" })),
  ];
  dialog("Add MCP servers", fields, {
    verb: "Add",
    submit: ({ json, token }) => saveSetting(["mcp"], [...known.setup.settings.mcp, ...serversIn(json, token)]),
  });
}

/** @param {McpServer} server */
function serverRow(server) {
  const withServer = (/** @type {McpServer[]} */ next) =>
    saveSetting(
      ["mcp"],
      known.setup.settings.mcp.flatMap((it) => (it.name === server.name ? next : [it])),
    );
  const note = h(
    "small",
    { role: "status" },
    [server.transport, server.url || [server.command, ...server.args].join(" ")]
      .join(" · ")
      .replace(/ #[0-9a-f]{8}\b/g, ""),
  );
  const test = async () =>
    redraw(
      note,
      `Tools: ${/** @type {string[]} */ (await ask("POST /studio/mcp/test", { name: server.name })).join(", ") || "none"}`,
    );
  const words = h(
    "div",
    "grow",
    tick(server.name, server.enabled, (enabled) => withServer([{ ...server, enabled }])),
    note,
  );
  return h(
    "div",
    "row",
    words,
    server.enabled && button("Test", test),
    iconButton("trash", `Remove ${server.name}`, () => withServer([])),
  );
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
  const { mcp, python } = known.setup.settings;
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
    section(
      "MCP servers",
      !mcp.length && "None yet.",
      mcp.map(serverRow),
      h("div", {}, button("Add MCP servers", addServers)),
    ),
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
