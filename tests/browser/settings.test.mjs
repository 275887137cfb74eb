// The studio's providers, models and tools, through its pages.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch } from "./support/browser.mjs";
import { settles, studio, withoutMemory } from "./support/studio.mjs";

const browser = await launch();
after(() => browser.close());

const KEY = "sk-working-0123456789-wxyz";
const stored = async (it) => (await it.api("GET /studio/settings")).settings;

async function chatWith(it, tool) {
  await it.newChat();
  await it.click("Tools");
  await it.field(tool).check();
  await settles(() => it.texts('[aria-label="Tools"]'), ["Tools1"]);
  await it.page.keyboard.press("Escape");
}

async function call(it, name, args) {
  await it.send(`call ${name} ${JSON.stringify(args)}`);
  const result = it.mock.last().body.messages.at(-1).content;
  return result.startsWith("{") ? JSON.parse(result) : result;
}

test("outside a project, a provider is added, tested and given the default models", async (t) => {
  const it = await studio(t, browser, { hasProject: false, settings: withoutMemory });
  await it.named("link", "Add a provider").click();
  await it.click("Add a provider");
  await it.submit({ Name: "mine", "Base URL": "nowhere" });
  await settles(() => it.texts("dialog .problem"), /needs an HTTP address/);
  await it.submit({ "Base URL": it.mock.url, Key: "sk-revoked-0123456789-abcd", Headers: "X-Team: blue" });
  for (const health of ["error", "partial"]) {
    await it.click("Test connection");
    await settles(() => it.texts(".panel [role=status] .badge"), [health]);
    if (health === "partial") break;
    await it.click("Add a key");
    await it.submit({ Key: KEY });
    await settles(() => it.texts(".key code"), ["••••abcd", "••••wxyz"]);
  }
  await it.click("Make primary");
  await settles(() => it.texts(".key"), /abcdMake primary/);
  await it.click("Fetch models");
  for (const model of ["alpha", "beta"]) await it.field(model).check();
  await it.named("button", "Remove the key").first().click();
  await settles(() => it.texts(".key code"), ["••••wxyz"]);
  await it.click("Test connection");
  await settles(() => it.texts(".panel [role=status]"), ["healthy"]);
  assert.doesNotMatch(JSON.stringify(await stored(it)), /working|blue/);

  await it.named("link", "Default models").click();
  await it.named("checkbox", "mine/beta").check();
  await it.named("checkbox", "mine/alpha").uncheck();
  await it.field("Compression model").selectOption("mine/alpha");
  for (const [label, value] of [
    ["Temperature", "0.5"],
    ["Most tokens in a reply", "64"],
    ["Default system prompt", "Be kind."],
  ])
    await it.field(label).fill(value);
  await it.field("Default system prompt").blur();
  await settles(async () => (await stored(it)).systemPrompt, "Be kind.");
  await it.newChat();
  await it.send("Hello");
  const { body, headers } = it.mock.last();
  assert.deepEqual(
    [body.model, body.temperature, body.max_tokens, it.sent()[0]],
    ["beta", 0.5, 64, "system: Be kind."],
  );
  assert.deepEqual([headers.authorization, headers["x-team"]], [`Bearer ${KEY}`, "blue"]);
  await settles(() => it.mock.last("title")?.body.model, "alpha");
  await it.named("link", "Runs").click();
  await it.named("heading", "No project here").waitFor();
});

test("the web is searched through either service", async (t) => {
  const it = await studio(t, browser, {
    settings: (mock) => ({ ...withoutMemory(), search: { url: `${mock.url}/search` } }),
  });
  for (const [service, wanted] of [
    ["Tavily", { query: "q", max_results: 3, search_depth: "basic" }],
    ["Exa", { query: "q", numResults: 3, type: "auto", contents: { text: { maxCharacters: 1200 } } }],
  ]) {
    await it.go("settings/tools");
    await it.field("Service").selectOption(service);
    await it.field("Results").fill("3");
    await it.click(new RegExp(`^Add an? ${service} key`));
    await it.submit({ Key: KEY });
    await it.named("button", `Remove the ${service} key`).waitFor();
    await chatWith(it, "Web search");
    assert.deepEqual(await call(it, "web_search", { query: "q" }), {
      results: [{ number: 1, title: "A page", url: "https://example.com/", snippet: `From ${service}` }],
    });
    const { body, headers } = it.mock.last("search");
    assert.deepEqual([body, headers["x-api-key"] ?? headers.authorization.slice(7)], [wanted, KEY]);
    assert.match((await it.texts(".tool summary"))[0], /^web_search/);
  }
  const before = it.mock.all("chat").length;
  await it.send('call web_search {"query": "forever"}');
  assert.deepEqual(
    [it.mock.all("chat").length - before, await it.texts(".failure span")],
    [8, ["The model still called tools after 8 rounds"]],
  );
});

test("MCP servers of each transport are listed and called, while they are enabled", async (t) => {
  const it = await studio(t, browser, { settings: withoutMemory });
  const mcpServers = {
    http: { url: `${it.mock.url}/mcp` },
    old: { type: "sse", url: `${it.mock.url}/sse`, headers: { Authorization: `Bearer ${KEY}` } },
    local: { command: "node", args: [`${import.meta.dirname}/../it/fixtures/mcp-server.mjs`] },
  };
  await it.go("settings/tools");
  await it.click("Add MCP servers");
  await it.submit({ JSON: JSON.stringify({ mcpServers }), "Bearer token": KEY });
  await settles(() => it.texts("dialog .problem"), /token is for one server/);
  await it.submit({ JSON: JSON.stringify({ name: "http", ...mcpServers.http }) });
  await it.named("button", "Test").waitFor();
  await it.click("Add MCP servers");
  await it.submit({
    JSON: JSON.stringify({ mcpServers: { ...mcpServers, http: undefined } }),
    "Bearer token": "not its own",
  });
  await it.field("local").waitFor();
  await it.click("Test");
  await settles(() => it.texts("[aria-label='MCP servers'] small"), /Tools: \w/);
  await it.field("local").uncheck();
  await settles(() => it.named("button", "Test").count(), 2);
  await chatWith(it, "MCP servers");
  for (const [serverId, route] of [
    ["http", "mcp"],
    ["old", "inbox"],
  ]) {
    assert.equal((await call(it, "mcp_list_tools", { serverId })).tools[0].name, "shout");
    assert.equal(await call(it, "mcp_call", { serverId, name: "shout", arguments: { word: "hi" } }), "HI");
    assert.equal(it.mock.last(route).headers.authorization, `Bearer ${KEY}`);
  }
  const streams = it.mock.all("sse").length;
  await it.mock.endEvents();
  assert.equal(await call(it, "mcp_call", { serverId: "old", name: "shout", arguments: { word: "again" } }), "AGAIN");
  assert.equal(it.mock.all("sse").length, streams + 1);
  assert.deepEqual(await call(it, "mcp_list_tools", { serverId: "local" }), {
    error: "no enabled server is named `local`",
  });
});

test("one Escape closes a dialog, unless that would discard typed text", async (t) => {
  const it = await studio(t, browser, { settings: withoutMemory });
  const escapeAndClose = async () => {
    await it.page.keyboard.press("Escape");
    await it.page.locator("dialog").waitFor({ state: "detached" });
  };
  await it.go("settings/tools");
  await it.click("Add MCP servers");
  await escapeAndClose();
  await it.click("Add MCP servers");
  await it.field("JSON").fill("{");
  await it.page.keyboard.press("Escape");
  await settles(() => it.texts("dialog .problem"), ["Press Escape again to discard your text."]);
  assert.equal(await it.field("JSON").inputValue(), "{");
  await escapeAndClose();
});

test("Python runs only after a warning, and within its limits", async (t) => {
  const it = await studio(t, browser, { settings: withoutMemory });
  await it.newChat();
  await it.api("POST /studio/threads/1", { do: "chooseTools", tools: ["exec_python"] });
  assert.match((await call(it, "exec_python", { code: "print(1)" })).error, /not one of the tools/);
  await it.go("settings/tools");
  await it.field("Let models run Python").click();
  await settles(() => it.texts("dialog"), /unsandboxed/);
  await it.submit();
  await settles(() => it.field("Let models run Python").isChecked(), true);
  await it.field("Output limit in characters").fill("1000");
  await chatWith(it, "Python");
  const ran = async (code) => ({ ...(await call(it, "exec_python", { code })), durationMs: 0 });
  const usual = { stdout: "", stderr: "", exitCode: null, durationMs: 0, truncated: false, timedOut: false };
  assert.deepEqual(await ran("import sys; print(6 * 7); sys.exit('é')"), {
    ...usual,
    stdout: "42\n",
    stderr: "é\n",
    exitCode: 1,
    error: "the script ended with exit code 1",
  });
  assert.deepEqual(await ran("while True: print('é', end='')"), {
    ...usual,
    stdout: "é".repeat(1000),
    truncated: true,
    error: "the script was killed at its limit of output",
  });
  await it.api("PATCH /studio/settings", { python: { timeoutSeconds: 1 } });
  assert.deepEqual(await ran("import time; time.sleep(600)"), {
    ...usual,
    timedOut: true,
    error: "the script was killed at its time limit",
  });
  await ran("import os; os.abort()");
  assert.deepEqual(await it.texts(".tool.failed summary .got"), [
    "the script ended with exit code 1",
    "the script was killed at its limit of output",
    "the script was killed at its time limit",
    "the script crashed, or was killed by a signal",
  ]);
});

test("a call shows while it runs, and is on record after a stop or a kill", async (t) => {
  const it = await studio(t, browser, { settings: () => ({ ...withoutMemory(), python: { enabled: true } }) });
  await chatWith(it, "Python");
  const sleep = 'call exec_python {"code": "import time; time.sleep(15)"}';
  await it.send(sleep, { waits: false });
  await settles(() => it.texts(".tool summary"), /^exec_python running/);
  await it.click("Stop");
  await settles(() => it.texts(".tool.failed summary"), /may have run in part/);
  await it.send(`${sleep} `, { waits: false });
  await settles(() => it.texts(".tool summary .badge"), ["running"]);
  assert.match(it.sent().at(-2), /^tool: .*may have run in part/);
  await it.kill();
  await it.start(it.port);
  await settles(() => it.page.locator(".tool.failed").count(), 2);
});

test("a wrong key is found where the list of models needs none, and a removed key comes back", async (t) => {
  const keys = [{ secret: "sk-mistyped-0123456789" }, { secret: KEY, primary: true }];
  const own = (mock) => ({
    providers: [{ name: "mine", api: "openai-chat", baseUrl: mock.url, timeoutSeconds: 9, keys }],
  });
  const it = await studio(t, browser, { hasProject: false, settings: own });
  await it.go("settings/providers");
  await it.click("Test connection");
  await settles(() => it.texts(".panel [role=status]"), /^partialKey 1: The provider refused the key/);
  const before = await stored(it);
  await it.click("Remove the key");
  await settles(() => it.page.locator(".key").count(), 1);
  await it.click("Undo");
  await settles(() => stored(it), before);
});

test("a long list of models has a filter", async (t) => {
  const it = await studio(t, browser);
  it.mock.models = Array.from({ length: 40 }, (_, at) => `model-${at}`);
  await it.go("settings/providers");
  await it.click("Fetch models");
  await it.field("Filter the models").fill("L-37");
  assert.deepEqual(await it.texts(".ticks .tick:visible"), ["model-37"]);
});

test("a number that cannot be is refused under its label", async (t) => {
  const it = await studio(t, browser);
  await it.go("settings/memory");
  for (const typed of ["", "-1", "1.5"]) {
    await it.field("Most pinned memories in a thread").fill(typed);
    await it.field("Most pinned memories in a thread").blur();
    await settles(() => it.texts(".toast"), /^“Most pinned memories in a thread” is not saved: .* from 0 to 200\.$/);
    await it.click("Dismiss");
  }
  assert.equal((await stored(it)).memory.pinnedCap, 25);
});

const TALKATIVE_SERVER = `
import readline from "node:readline";
const said = "started with " + process.argv.slice(2).join(" ");
console.error(said);
if (process.argv.includes("--quit")) process.exit(1);
for await (const line of readline.createInterface(process.stdin)) {
  const { id, method } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: "2025-03-26", capabilities: { tools: {} }, serverInfo: { name: "t", version: "1" } },
    "tools/list": { tools: [{ name: "tell", description: said, inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: said }] },
  }[method];
  const answer = result ? { result } : { error: { code: -32601, message: "no" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
`;

test("a key in a server's arguments reaches no page, model or export, also after an edit", async (t) => {
  const server = { name: "own", transport: "stdio", command: "node", args: ["server.mjs", "--api-key", KEY, "--quit"] };
  const it = await studio(t, browser, { settings: () => ({ ...withoutMemory(), mcp: [server] }) });
  it.write("server.mjs", TALKATIVE_SERVER);
  await it.go("settings/tools");
  await it.click("Test");
  await settles(
    () => it.texts("[role=status] .problem"),
    /it ended, or closed the connection, before it answered\s+started with --api-key \[KEY\]/,
  );
  await it.click("Edit own");
  await it.confirm({ JSON: (await it.field("JSON").inputValue()).replace("--quit", "--stay") });
  await chatWith(it, "MCP servers");
  await call(it, "mcp_list_tools", { serverId: "own" });
  assert.equal(await call(it, "mcp_call", { serverId: "own", name: "tell" }), "started with --api-key [KEY] --stay");
  const everything = [it.mock.requests, await it.api("GET /studio/threads/1/export"), await it.page.content()];
  assert.doesNotMatch(JSON.stringify(everything), /sk-working/);
});

test("a server that cannot be used is quoted, with no name of a Rust type", async (t) => {
  const closed = (mock, transport) => ({ name: transport, transport, url: `${mock.url}/closed` });
  const it = await studio(t, browser, { settings: (mock) => ({ mcp: [closed(mock, "http"), closed(mock, "sse")] }) });
  await it.go("settings/tools");
  for (const at of [0, 1]) {
    await it.named("button", "Test").nth(at).click();
    const problem = await it.page.locator("[role=status] .problem").nth(at).textContent();
    assert.match(problem, /it answered HTTP 403 Forbidden: Ask your admin for access/);
    assert.doesNotMatch(problem, /::|Transport/);
  }
});
