// What the studio shows of a request is what the model gets.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch } from "./support/browser.mjs";
import { settles, studio, withoutMemory } from "./support/studio.mjs";

const browser = await launch();
after(() => browser.close());

const ROOT = "system: You are a helpful assistant.";
const blocks = (it) => it.texts(".block .words");

async function chatOf(t, ...messages) {
  const it = await studio(t, browser, { settings: withoutMemory });
  await it.newChat();
  for (const text of messages) await it.send(text);
  await it.click("Context");
  return it;
}

async function removeBlock(it, text) {
  const block = it.page.locator(".block", { has: it.page.getByText(text, { exact: true }) });
  await it.click("Remove", block);
  await block.waitFor({ state: "detached" });
}

test("decompressing after a chat brings back every original, also those that the box lacked", async (t) => {
  const it = await chatOf(t, "One", "Two");
  for (const text of ["One", "alpha heard: One", "Two"]) await removeBlock(it, text);
  await settles(() => it.texts(".message .badge"), Array(3).fill("not in the context"));
  await it.choose("Compress up to here", "More", it.message("heard: Two"));
  await it.confirm({ Summary: "They counted." });
  await it.send("Three");
  await it.choose("Decompress", "More", it.message("They counted."));
  await it.message("heard: One").waitFor();
  await it.send("Four");
  const said = ["One", "Two", "Three"].flatMap((text) => [`user: ${text}`, `assistant: alpha heard: ${text}`]);
  assert.deepEqual(it.sent(), [ROOT, ...said, "user: Four"]);
});

test("a path that holds a summary is compressed further", async (t) => {
  const it = await chatOf(t, "One");
  await it.click("Compress");
  await it.confirm({ Summary: "First." });
  await it.send("Two");
  await it.choose("Compress up to here", "More", it.message("heard: Two"));
  await it.confirm({ Summary: "Second." });
  await it.send("Three");
  await settles(() => it.page.locator(".block").count(), 5);
  await it.click("Compress");
  await it.confirm({ Summary: "Third." });
  await settles(() => it.texts(".message.compressed .body"), ["First.", "Second.", "Third."]);
});

test("with tools as JSON the preview is the request, and the wait is explained", async (t) => {
  const it = await studio(t, browser);
  it.configure((_, config) => (config.providers.local.toolMode = "json"));
  await it.api("POST /studio/memories", { text: "Likes tea" });
  await it.newChat();
  await it.click("Context");
  await it.field("Message").fill("tea");
  await it.click("Preview");
  await settles(() => it.texts("dialog p.faint"), /2 messages.*all at once/);
  const previewed = await it.texts("dialog .turn > pre");
  const body = JSON.parse(await it.page.locator("dialog details pre").textContent());
  await it.click("Close");
  let release;
  it.mock.answers.chat = () => new Promise((resolve) => (release = resolve));
  await it.send("tea", { waits: false });
  await it.message("a reply comes all at once").waitFor();
  await settles(() => it.mock.last()?.body, body);
  assert.deepEqual(
    body.messages.map((message) => message.content),
    previewed,
  );
  release('{"reply": {"answer": "Green"}}');
  await it.message("Green").waitFor();
});

test("a message of another branch is asked again with its own history", async (t) => {
  const it = await chatOf(t, "One", "Two");
  await it.choose("Continue from here", "More", it.message("helpful"));
  await settles(() => it.page.locator(".message").count(), 1);
  await it.send("Elsewhere");
  await it.api("POST /studio/threads/1", { do: "addBlock", node: 3, before: null });
  await it.page.locator(".card.user", { hasText: "Two" }).click();
  await it.click("Ask again", it.page.locator(".selection"));
  await settles(() => it.mock.all("chat").length, 4);
  assert.deepEqual(it.sent(), [ROOT, "user: One", "assistant: alpha heard: One", "user: Two"]);
});

/** Does what asks a model, and gives the messages that it got. */
async function sentAfter(it, act) {
  const before = it.mock.all("chat").length;
  await act();
  await settles(() => it.mock.all("chat").length, before + 1);
  await it.named("button", "Stop").waitFor({ state: "hidden" });
  return it.sent();
}

test("a retry leaves out what was taken out of the box", async (t) => {
  const it = await chatOf(t, "Secret", "Two");
  for (const text of ["Secret", "alpha heard: Secret", "Two"]) await removeBlock(it, text);
  assert.deepEqual(await sentAfter(it, () => it.click("Retry")), [ROOT, "user: Two"]);

  await it.api("POST /studio/threads/1", { do: "activate", node: 0 });
  const fromAnotherBranch = () => it.api("POST /studio/threads/1/retry", { question: 3 });
  assert.deepEqual(await sentAfter(it, fromAnotherBranch), [ROOT, "user: Two"]);

  await it.click("Clear");
  await settles(() => blocks(it), []);
  assert.deepEqual(await sentAfter(it, () => it.click("Retry")), ["user: Two"]);
});

test("a question inside a summary is asked again with the messages before it", async (t) => {
  const it = await chatOf(t, "One", "Two");
  await it.click("Compress");
  await it.confirm({ Summary: "They counted." });
  const sent = await sentAfter(it, () => it.api("POST /studio/threads/1/retry", { question: 3 }));
  assert.deepEqual(sent, [ROOT, "user: One", "assistant: alpha heard: One", "user: Two"]);
});

test("an earlier question is asked again with its own memories, and a removed one stays out", async (t) => {
  const it = await studio(t, browser);
  it.mock.answers.chat = "Noted.";
  for (const text of ["Dog named Biscuit", "Salary 4711"]) await it.api("POST /studio/memories", { text });
  await it.newChat();
  await it.click("Context");
  await it.send("dog?");
  await it.send("salary?");
  const factsAfterRetry = async () => {
    const sent = await sentAfter(it, () => it.click("Retry", it.message("Noted.")));
    return String(sent).match(/Biscuit|4711/g);
  };
  assert.deepEqual(await factsAfterRetry(), ["Biscuit"]);
  await removeBlock(it, "Dog named Biscuit");
  assert.equal(await factsAfterRetry(), null);
  await it.click("Edit", it.message("dog?"));
  await it.confirm({ Text: "My salary?" });
  assert.deepEqual(await factsAfterRetry(), ["4711"]);
});

test("a cleared box sends only the next message, until memory is let in again", async (t) => {
  const it = await studio(t, browser);
  await it.api("POST /studio/memories", { text: "Likes tea" });
  await it.newChat();
  await it.click("Context");
  await settles(() => it.texts(".memory-note"), /memory adds what fits/);
  await it.click("Clear");
  await settles(() => it.texts(".dropzone"), /only your next message/);
  await it.send("tea");
  assert.deepEqual([it.sent(), it.mock.last().body.tools], [["user: tea"], undefined]);
  await it.click("Let it");
  await settles(() => it.texts(".memory-note"), /memory adds what fits/);
  await it.send("more tea");
  assert.match(String(it.sent()), /Likes tea/);
});

test("leaving memory out also empties the result of an earlier search", async (t) => {
  const it = await studio(t, browser);
  it.mock.answers.chat = "Noted.";
  await it.api("POST /studio/memories", { text: "Keeps a parrot called Zanzibar" });
  await it.newChat();
  await it.click("Context");
  await it.send('call search_memory {"query": "parrot"}');
  assert.match(it.sent().at(-1), /Zanzibar/);
  await it.click("Leave it out");
  await it.named("button", "Let it").waitFor();
  await it.send("And?");
  assert.ok(it.sent().includes('tool: {"hits":[]}'));
  assert.doesNotMatch(String(it.sent()), /Zanzibar/);
});

test("a tab comes back as it was left, and stays where it is on screen", async (t) => {
  const long = (word) => `say ${word}${"\n\nline".repeat(40)}`;
  const it = await chatOf(t, "One");
  await it.click("Retry");
  await settles(() => it.texts(".siblings button"), ["alpha", "alpha (2)"]);
  await it.named("button", "Stop").waitFor({ state: "hidden" });
  await it.send(long("second"));
  await it.click("alpha");
  await settles(() => it.page.locator(".message").count(), 3);
  await it.send(long("first"));
  await it.send("Later");
  await it.choose("Continue from here", "More", it.page.locator(".message.assistant", { hasText: "first" }));
  await settles(() => it.page.locator(".message").count(), 5);
  await removeBlock(it, "One");
  const arranged = await blocks(it);

  const tabs = it.page.locator(".message .siblings");
  await tabs.scrollIntoViewIfNeeded();
  const { y } = await tabs.boundingBox();
  await it.click("alpha");
  assert.deepEqual(await blocks(it), arranged);
  await it.click("alpha (2)");
  await it.message("second").waitFor();
  assert.ok(Math.abs((await tabs.boundingBox()).y - y) < 2);
  await it.click("alpha");
  await settles(() => blocks(it), arranged);
  assert.equal(await it.page.locator(".message").count(), 5);
});

test("each model's tab has the box that it was asked with", async (t) => {
  const it = await chatOf(t, "One");
  await removeBlock(it, "One");
  await it.api("POST /studio/threads/1", {
    do: "chooseModels",
    models: ["alpha", "beta"].map((model) => ({ provider: "local", model })),
  });
  await it.send("Two");
  await it.click("alpha");
  await settles(() => blocks(it).then((all) => all.slice(1)), ["alpha heard: One", "Two", "alpha heard: Two"]);
});

test("a follow-up has the earlier calls and their results", async (t) => {
  const it = await studio(t, browser, { settings: () => ({ ...withoutMemory(), python: { enabled: true } }) });
  await it.newChat();
  await it.api("POST /studio/threads/1", { do: "chooseTools", tools: ["exec_python"] });
  await it.send('call exec_python {"code": "print(6 * 7)"}');
  await it.send("And?");
  const [call, result] = it.mock.last().body.messages.slice(3);
  assert.deepEqual([call.tool_calls[0].id, JSON.parse(result.content).stdout], [result.tool_call_id, "42\n"]);
});

test("a drop between two blocks is marked, and lands there", async (t) => {
  const it = await chatOf(t, "One", "Two");
  await removeBlock(it, "Two");
  const dragToGapAbove = async (source, text) => {
    const from = await source.boundingBox();
    const target = it.page.locator(".block", { hasText: text });
    const to = await target.boundingBox();
    await it.page.mouse.move(from.x + 60, from.y + from.height - 12);
    await it.page.mouse.down();
    await it.page.mouse.move(to.x + 80, to.y - 3, { steps: 4 });
    await it.page.mouse.move(to.x + 82, to.y - 3);
    await settles(() => it.texts(".drop-before .words"), [text]);
    await it.page.mouse.up();
  };
  await dragToGapAbove(it.page.locator(".card.user", { hasText: "Two" }), "alpha heard: One");
  await settles(() => blocks(it).then((all) => all.slice(1)), ["One", "Two", "alpha heard: One", "alpha heard: Two"]);
  await dragToGapAbove(it.page.locator(".block").last(), "alpha heard: One");
  await settles(() => blocks(it).then((all) => all.slice(1)), ["One", "Two", "alpha heard: Two", "alpha heard: One"]);
  assert.equal(await it.page.locator(".drop-before").count(), 0);
});

test("on a small laptop the box stands beside the chat, or the graph", async (t) => {
  const it = await studio(t, browser, { viewport: { width: 1180, height: 800 } });
  await it.newChat();
  const visible = () => Promise.all([".talk", ".canvas", ".context"].map((pane) => it.page.locator(pane).isVisible()));
  await it.click("Context");
  assert.deepEqual(await visible(), [true, false, true]);
  await it.click("Graph");
  assert.deepEqual(await visible(), [false, true, true]);
});
