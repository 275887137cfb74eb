// The settings of MCP servers.

import { button, h, iconButton, redraw, worded } from "./dom.mjs";
import { area, field, input, offerUndo, section, tick } from "./forms.mjs";
import { dialog } from "./overlay.mjs";
import { ask, known, saveSetting } from "./server.mjs";
import { parsed } from "./words.mjs";

const servers = () => known.setup.settings.mcp;

/** @param {string} name @param {object[]} next none to remove it */
const replace = (name, next) =>
  saveSetting(
    ["mcp"],
    servers().flatMap((it) => (it.name === name ? next : [it])),
  );

/**
 * Reads one server, or a map of them as other programs' settings have it.
 * @param {string} text @param {string} token
 */
function serversIn(text, token) {
  const given = Object(parsed(text));
  /** @type {[string, Record<string, unknown>][]} */
  const all =
    given.command || given.url
      ? [[given.name ?? given.id ?? given.command ?? URL.parse(given.url)?.hostname ?? given.url, given]]
      : Object.entries(given.mcpServers ?? given);
  if (!all.length || all.some(([, server]) => !server?.command && !server?.url))
    throw new Error("each server needs a `url` or a `command`");
  if (token && all.filter(([, server]) => server.url).length > 1)
    throw new Error("a token is for one server; add the others apart");
  return all.map(([name, { type, transport, timeout, disabled, url, command, args, env, headers }]) => {
    const limit = Number(timeout ?? 60);
    if (!(limit > 0)) throw new Error("`timeout` is a number of seconds");
    if (args !== undefined && !Array.isArray(args)) throw new Error("`args` is a list");
    return {
      name,
      transport: String(transport ?? type ?? (command ? "stdio" : "http")).toLowerCase(),
      url,
      command,
      args: args?.map(String),
      env: withTexts(env),
      headers: withTexts(headers),
      enabled: !disabled,
      token: url ? token : "",
      // Some programs count it in milliseconds.
      timeoutSeconds: Math.ceil(limit > 3600 ? limit / 1000 : limit),
    };
  });
}

/** A port or a switch is often written without quotes. @param {unknown} fields */
const withTexts = (fields) =>
  Object.fromEntries(Object.entries(fields ?? {}).map(([name, value]) => [name, String(value)]));

/** @param {string} json @param {string} hint @param {string} token */
const serverFields = (json, hint, token) => [
  field(
    "JSON",
    area("json", json, {
      required: true,
      rows: 10,
      class: "code",
      placeholder: '{"mcpServers": {"docs": {"url": "http://127.0.0.1:3000/mcp"}}}',
    }),
    hint,
  ),
  field("Bearer token", input("token", token, { type: "password", placeholder: "If it needs one" })),
];

function addServers() {
  const hint = "One server or an mcpServers map. A command runs on this machine, with your rights.";
  dialog("Add MCP servers", serverFields("", hint, ""), {
    verb: "Add",
    submit: ({ json, token }) => saveSetting(["mcp"], [...servers(), ...serversIn(json, token)]),
  });
}

/** @param {McpSettings} server */
function editServer({ name, enabled, transport, url, headers, token, command, args, env, timeoutSeconds }) {
  const address = transport === "stdio" ? { command, args, env } : { type: transport, url, headers };
  const json = JSON.stringify({ name, ...address, timeout: timeoutSeconds }, null, 2);
  dialog(`Edit ${name}`, serverFields(json, "A masked value keeps its key. To change one, replace all of it.", token), {
    submit: (values) =>
      replace(
        name,
        serversIn(values.json, values.token).map((server) => ({ ...server, enabled })),
      ),
  });
}

/** @param {McpSettings} server */
function serverRow(server) {
  const { name, enabled, transport, url, command, args } = server;
  const address = `${transport} · ${url || [command, ...args].join(" ")}`.replace(/ #[0-9a-f]{8}\b/g, "");
  const result = h("div", { role: "status" });
  const test = async () => {
    try {
      /** @type {string[]} */
      const tools = await ask("POST /studio/mcp/test", { name });
      redraw(result, h("small", {}, `Tools: ${tools.join(", ") || "none"}`));
    } catch (error) {
      redraw(result, h("p", "problem", worded(/** @type {Error} */ (error).message)));
    }
  };
  const remove = async () => {
    await replace(name, []);
    offerUndo("The server", () => saveSetting(["mcp"], [...servers(), server]));
  };
  const switchIt = (/** @type {boolean} */ isOn) => replace(name, [{ ...server, enabled: isOn }]);
  return h(
    "div",
    {},
    h(
      "div",
      "row",
      h("div", "grow", tick(name, enabled, switchIt), h("small", {}, address)),
      enabled && button("Test", test),
      iconButton("edit", `Edit ${name}`, () => editServer(server)),
      iconButton("trash", `Remove ${name}`, remove),
    ),
    result,
  );
}

export const mcpSection = () =>
  section(
    "MCP servers",
    !servers().length && "None yet.",
    servers().map(serverRow),
    h("div", {}, button("Add MCP servers", addServers)),
  );
