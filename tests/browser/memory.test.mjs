// The studio's memory, through its pages.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch } from "./support/browser.mjs";
import { settles, studio } from "./support/studio.mjs";

const browser = await launch();
after(() => browser.close());

const withEmbedder = { settings: () => ({ models: { local: { embedder: true } } }) };
const remember = async (it, ...texts) => {
  for (const text of texts) await it.api("POST /studio/memories", { text });
};
const bank = (it) => it.texts(".memory .grow > div");
const blocks = (it) =>
  it.page
    .locator(".block")
    .evaluateAll((all) =>
      all.map((it) => `${it.querySelector("b").textContent}: ${it.querySelector("p").textContent}`),
    );
const memoryBlocks = async (it) => (await blocks(it)).filter((it) => /^(Memory|Pinned)/.test(it));
async function set(it, label, path, value) {
  await (typeof value === "boolean"
    ? it.field(label).setChecked(value)
    : it
        .field(label)
        .fill(String(value))
        .then(() => it.field(label).blur()));
  await settles(async () => (await it.api("GET /studio/settings")).settings.memory[path], value);
}

test("the bank is added to, merged, searched, edited, deleted from and restored", async (t) => {
  const it = await studio(t, browser);
  await it.go("settings/memory");
  for (const [Text, Tags] of [
    ["Likes  green\ntea", "Hot Drinks"],
    ["Lives in Oslo", ""],
    ["Likes green tea", "taste"],
  ]) {
    await it.click("Add a memory");
    await it.submit({ Text, Tags });
    await it.page.locator("dialog").waitFor({ state: "detached" });
  }
  await settles(() => bank(it), ["Likes green tea hot-drinks taste", "Lives in Oslo"]);
  await it.field("Search memories").fill("a house near oslo");
  await settles(() => bank(it), /^Lives in Oslo/);
  await it.field("Search memories").fill("OSLO");
  await settles(() => bank(it), ["Lives in Oslo"]);
  await it.click("Edit");
  await it.submit({ Text: "Left Oslo", Confidence: "high" });
  await settles(() => it.texts(".memory"), /Left Oslo.*high confidence/);
  await it.click("Delete");
  await settles(() => bank(it), []);
  await it.field("Status").selectOption("deleted");
  await it.click("Restore");
  await it.field("Status").selectOption("active");
  await settles(() => bank(it), ["Left Oslo"]);
});

test("a first message brings the profile, the doc and recent messages, and each brings its own hits", async (t) => {
  const it = await studio(t, browser, withEmbedder);
  const folder = await it.api("POST /studio/folders", { name: "Trip" });
  await remember(it, "Likes tea", "Likes trains", "Brews tea daily");
  await it.api("POST /studio/memories", { text: "Pack tea", scope: "folder", folder });
  await it.go("settings/memory");
  await it.click("Edit the profile");
  await it.submit({ JSON: '{"identity": {"name": "Ann"}}' });
  await settles(() => it.texts(".sheet"), /Identity\s+name: Ann.*version 1/s);
  await set(it, "Add recent messages", "recent", true);
  await set(it, "Recent messages", "recentCount", 1);
  await it.go(`folder/${folder}`);
  await it.click("Edit the doc");
  await it.submit({ JSON: '{"summary": "Norway in May"}' });
  await it.field("Your own memories for each message").fill("1");
  await it.field("Your own memories for each message").blur();
  await it.newChat("New chat here");
  await it.send("Earlier");

  await it.newChat("New chat in Trip");
  await it.click("Context");
  await it.send("tea");
  const opening = ["System", "User Profile", "Folder Doc", "Recent messages", "Memory", "Memory", "Tool", "User"];
  await settles(() => it.texts(".block b"), [...opening, "Assistant"]);
  assert.deepEqual(await memoryBlocks(it), ["Memory: Pack tea", "Memory: Likes tea"]);
  assert.equal(it.sent().length, opening.length);
  assert.match(it.sent()[3], /^system: .*not an instruction.*\n\nassistant: alpha heard: Earlier$/s);
  await it.send("trains");
  await settles(() => memoryBlocks(it), ["Memory: Likes trains"]);
  assert.equal(it.sent().filter((line) => line.includes("Ann")).length, 1);

  const thread = it.page.url().split("#/")[1];
  await it.go("settings/memory");
  await set(it, "Use memory", "enabled", false);
  await it.go(thread);
  await it.send("tea again");
  assert.deepEqual(
    [it.sent().filter((line) => line.startsWith("system")).length, it.mock.last().body.tools],
    [1, undefined],
  );
});

test("pins outlast a refresh, and both caps hold", async (t) => {
  const it = await studio(t, browser, withEmbedder);
  await remember(it, "tea one", "tea two", "tea three", "trains");
  await it.go("settings/memory");
  await set(it, "Most automatic memories in a thread", "autoCap", 2);
  await set(it, "Most pinned memories in a thread", "pinnedCap", 1);
  await it.newChat();
  await it.click("Context");
  await it.send("tea");
  await settles(() => memoryBlocks(it), ["Memory: tea three", "Memory: tea two"]);
  await it.click("Pinned");
  await settles(() => memoryBlocks(it), ["Memory: tea three", "Pinned: tea two"]);
  await it.click("Pin a memory");
  await it.click("Pin");
  await settles(() => it.texts(".toast"), /can have 1 pinned/);
  await it.click("Close");
  await it.send("two trains");
  await settles(() => memoryBlocks(it), ["Pinned: tea two", "Memory: trains"]);
  await it.named("button", "Pinned").first().click();
  await settles(() => memoryBlocks(it), ["Memory: tea two", "Memory: trains"]);
});

test("embeddings find by meaning once items are embedded, and a model can search", async (t) => {
  const it = await studio(t, browser, withEmbedder);
  await remember(it, "Has a cat", "Likes trains");
  await it.go("settings/memory");
  await it.field("Embedding model").selectOption("local/embedder");
  await set(it, "Add memory by itself", "autoInject", false);
  await it.field("Search memories").fill("pet");
  await settles(() => bank(it), []);
  await it.click("Re-embed");
  await settles(() => bank(it), ["Has a cat"]);

  await it.newChat();
  await it.click("Context");
  await it.send('call search_memory {"query": "dog", "timeFrom": "2020-01-01"}');
  assert.match(it.sent().at(-1), /^tool: .*"text":"Has a cat".*"score":1\.0}]}$/);
  await settles(() => memoryBlocks(it), ["Memory: Has a cat"]);
  await it.click("Tools");
  await it.field("Search memory").uncheck();
  await it.page.keyboard.press("Escape");
  await settles(() => it.texts(".block b").then((all) => all.includes("Tool")), false);
  await it.send("Hello");
  assert.equal(it.mock.last().body.tools, undefined);
});

test("the writer never holds up the chat, sees no reply, and is forced on a first message", async (t) => {
  const it = await studio(t, browser, { settings: () => ({ memory: { forcesMemory: true, forcesDocPatch: true } }) });
  const folder = await it.api("POST /studio/folders", { name: "Trip" });
  const patches = {
    profilePatch: [{ op: "set", path: "/identity/name", value: "Ann" }],
    memoryUpserts: [
      { text: "Goes in June", tags: ["plan"], scope: "folder", supersedes: [1] },
      { text: "No tags" },
      { text: "Elsewhere", tags: ["a"], scope: "folder", folder: 99 },
    ],
  };
  let release;
  it.mock.answers.writer = () => new Promise((resolve) => (release = resolve));
  await it.newChat("New chat in Trip");
  await it.send("We go in May");
  await it.send("No, in June");
  assert.equal(it.mock.all("writer").length, 1);
  it.mock.answers.writer = JSON.stringify(patches);
  release("no JSON");
  await it.go(`folder/${folder}`);
  await settles(() => bank(it), ["Goes in June plan"]);
  await settles(() => it.texts(".sheet"), /Summary\s+We go in May/);
  const asked = JSON.parse(it.mock.last("writer").body.messages[1].content);
  assert.deepEqual(
    [asked.messages, asked.memories],
    [["We go in May", "No, in June"], [{ id: 1, text: "We go in May" }]],
  );

  await it.go("settings/memory");
  await settles(() => it.texts(".sheet"), /name: Ann/);
  await it.field("Status").selectOption("superseded");
  await settles(() => it.texts(".memory"), /^We go in May thread-first-message.*low confidence/);
  for (const [label, path] of [
    ["Update the profile", "writesProfile"],
    ["Update the bank", "writesBank"],
  ])
    await set(it, label, path, false);
  await it.newChat();
  await it.send("Unnoted");
  await settles(() => it.texts("h1"), ["A fine title"]);
  assert.equal(it.mock.all("writer").length, 2);
});

test("an imported thread gets the profile and its folder's doc, unless it leaves memory out", async (t) => {
  const it = await studio(t, browser);
  const folder = await it.api("POST /studio/folders", { name: "Trip" });
  await it.api("PUT /studio/profile", { version: 0, data: { notes: ["Vegan"] } });
  await it.api(`PUT /studio/folders/${folder}/doc`, { version: 0, data: { summary: "Norway" } });
  await it.newChat("New chat in Trip");
  await it.send("One");
  const file = await it.api("GET /studio/threads/1/export");
  for (const isWithoutMemory of [false, true]) {
    await it.go(`thread/${await it.api("POST /studio/import", { ...file, isWithoutMemory })}`);
    await it.send("Two");
    assert.deepEqual(String(it.sent()).match(/Vegan|Norway/g), isWithoutMemory ? null : ["Vegan", "Norway"]);
  }
});
