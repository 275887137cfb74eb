// The studio's threads: branches, the graph, the context box, compression, and faults.
import assert from "node:assert/strict";
import { once } from "node:events";
import { after, test } from "node:test";

import { launch } from "./support/browser.mjs";
import { settles, studio, withoutMemory } from "./support/studio.mjs";

const browser = await launch();
after(() => browser.close());

const ROOT = "system: You are a helpful assistant.";
const plain = { settings: withoutMemory };

async function chatOf(t, ...messages) {
  const it = await studio(t, browser, plain);
  await it.newChat();
  for (const text of messages) await it.send(text);
  return it;
}

test("each model's reply is a branch, and one that fails stops no other", async (t) => {
  const it = await studio(t, browser, {
    settings: () => ({ ...withoutMemory(), models: { local: { beta: true, faulty: true } } }),
  });
  await it.newChat();
  await it.click("Models");
  for (const model of ["faulty", "beta"]) await it.field(`local/${model}`).check();
  await settles(() => it.texts('[aria-label="Models"]'), ["alpha, faulty, beta"]);
  await it.page.keyboard.press("Escape");
  await it.send("Hello");
  assert.deepEqual(await it.texts(".siblings button"), ["alpha", "faulty", "beta"]);
  assert.equal(await it.message("heard").locator(".body").innerText(), "beta heard: Hello");
  assert.equal(new Set(it.mock.all("chat").map(({ body }) => JSON.stringify(body.messages))).size, 1);

  await it.choose(/^faulty/, "Branches");
  await settles(() => it.texts(".failure"), /this model is retired/);
  await it.click("Try again");
  await settles(() => it.texts(".siblings button"), ["alpha", "faulty", "beta", "faulty (2)"]);
  await it.click("alpha");
  await it.message("alpha heard").waitFor();
  await it.send("More");
  assert.deepEqual(it.sent(), [ROOT, "user: Hello", "assistant: alpha heard: Hello", "user: More"]);
});

test("a model names a thread, unless its owner has", async (t) => {
  const it = await chatOf(t, "Hello");
  await settles(() => it.texts(".threads a"), ["A fine title"]);
  let release;
  it.mock.answers.title = () => new Promise((resolve) => (release = resolve));
  await it.newChat();
  await it.send("Hello");
  await it.choose("Rename", "Thread menu");
  await it.submit({ Title: "Mine" });
  await settles(() => it.texts("h1"), ["Mine"]);
  release("Too late");
  await it.send("More");
  assert.deepEqual([await it.texts(".threads a"), it.mock.all("title").length], [["Mine", "A fine title"], 2]);
});

test("a folder gives its prompt to new threads, and leaves them when it is deleted", async (t) => {
  const it = await studio(t, browser, plain);
  await it.choose("New folder", "More to create");
  await it.submit({ Name: "Wrok" });
  await it.choose("Rename", "Folder menu");
  await it.submit({ Name: "Work" });
  await settles(() => it.texts("h1"), ["Work"]);
  await it.field("Unified system prompt").fill("Be terse.");
  await it.field("Unified system prompt").blur();
  await settles(async () => (await it.api("GET /studio/library")).folders[0].systemPrompt, "Be terse.");
  await it.newChat("New chat here");
  assert.deepEqual(await it.texts(".message .body"), ["Be terse."]);
  await it.newChat();
  await it.choose("Move to a folder", "Thread menu");
  await it.submit({ Folder: "Work" });
  await settles(() => it.page.locator(".group > a").count(), 2);

  await it.named("link", "Work").click();
  await it.choose("Delete the folder", "Folder menu");
  await it.submit();
  await settles(() => it.texts(".threads > a"), ["New Chat", "New Chat"]);
});

test("from the graph one carries on, edits, moves, deletes and undoes, also by keyboard", async (t) => {
  const it = await chatOf(t, "One", "Two");
  await it.card("heard: One").dblclick();
  await settles(() => it.page.locator(".message").count(), 3);
  await it.click("Edit", it.page.locator(".selection"));
  await it.submit({ Text: "Edited" });
  await it.card("Edited").waitFor();
  await it.send("Three");
  assert.deepEqual(it.sent(), [ROOT, "user: One", "assistant: Edited", "user: Three"]);

  const place = async () => await it.card("Edited").boundingBox();
  const drag = async (x, y, dx) => {
    await it.page.mouse.move(x, y);
    await it.page.mouse.down();
    await it.page.mouse.move(x + dx, y, { steps: 3 });
    await it.page.mouse.up();
  };
  const start = await place();
  await drag(1420, 700, -30);
  await drag(start.x - 20, start.y + 10, 80);
  await settles(async () => Math.round((await place()).x - start.x), 50);
  await it.click("Put the nodes back in order");
  await it.click("Zoom out");
  await settles(async () => Math.round((100 * (await place()).width) / start.width), 80);

  await it.card("Edited").click();
  for (const key of ["ArrowDown", "Delete"]) await it.page.keyboard.press(key);
  await settles(() => it.page.locator(".card").count(), 5);
  await it.page.reload();
  await it.choose("Undo the last deletion", "Thread menu");
  await it.card("heard: Two").waitFor();
  await it.choose("Delete", "More", it.message("One"));
  await settles(() => it.page.locator(".card").count(), 1);
  await it.click("Undo");
  await settles(() => it.texts(".message.user .body"), ["One", "Three"]);
});

test("the model gets exactly the box, as the preview shows it", async (t) => {
  const it = await chatOf(t, "One", "Two");
  const blocks = () => it.texts(".block .words");
  await it.click("Context");
  await it.click("Clear");
  await settles(blocks, []);
  for (const text of ["heard: Two", "helpful", "heard: One"]) {
    await it.card(text).dragTo(it.page.locator(".dropzone"));
    await it.page.locator(".block", { hasText: text }).waitFor();
  }
  await it.card("helpful").dragTo(it.page.locator(".dropzone"));
  await settles(() => it.texts(".toast"), /in the context already/);
  await it.page.locator(".block", { hasText: "helpful" }).dragTo(it.page.locator(".block").first());
  await settles(blocks, /^You are/);
  await it.click(/^Move up: alpha heard: One/);
  await settles(blocks, ["You are a helpful assistant.", "alpha heard: One", "alpha heard: Two"]);
  await it.click("Remove", it.page.locator(".block").last());
  await settles(() => it.texts(".context header .faint"), ["about 11 of 8,192 tokens"]);

  await it.field("Message").fill("你好吗 ok");
  await it.click("Preview");
  await settles(() => it.texts("dialog .turn b"), ["system · 7 tokens", "assistant · 4 tokens", "user · 3 tokens"]);
  const previewed = await it.texts("dialog .turn > pre");
  await it.click("Close");
  await it.send("你好吗 ok");
  assert.deepEqual(
    it.mock.last().body.messages.map((it) => it.content),
    previewed,
  );
});

test("compression stands in for a path, says why not otherwise, and is undone exactly", async (t) => {
  const it = await chatOf(t, "One", "Two");
  const state = async () => [
    await it.api("GET /studio/threads/1/export"),
    await it.api("GET /studio/threads/1/context"),
  ];
  const before = await state();
  await it.card("heard: One").click();
  await it.card("heard: Two").click({ modifiers: ["Shift"] });
  await it.click("Compress 2 messages");
  await settles(() => it.texts(".toast"), /not one continuous path/);

  it.mock.answers.summary = '```json\n{"summary": "They counted.", "metaInstructions": {"language": "Dutch"}}\n```';
  await it.choose("Compress up to here", "More", it.message("heard: One"));
  assert.deepEqual(
    [await it.field("Summary").inputValue(), await it.field("Language of later replies").inputValue()],
    ["They counted.", "Dutch"],
  );
  await it.submit({ Summary: "They began." });
  await settles(() => it.texts(".card b"), ["System", "You", "alpha", "Summary"]);
  await it.choose("Decompress", "More", it.message("They began."));
  await settles(state, before);

  await it.click("Context");
  await it.click("Compress");
  await it.submit();
  await it.message("They counted.").waitFor();
  await it.send("Three");
  assert.deepEqual(it.sent(), [
    ROOT,
    "system: A summary of a part of this conversation:\nThey counted.\nLanguage: Dutch",
    "user: Three",
  ]);
});

test("a model's markup runs nothing and loads nothing", async (t) => {
  const it = await chatOf(
    t,
    "say **Bold** <script>console.log(1)</script> ![x](https://example.com/x.png) [y](javascript:console.log(2))\n\n|a|\n|:-:|\n|b|",
  );
  const reply = it.page.locator(".message.assistant .body");
  assert.deepEqual(
    await Promise.all(["strong", "td", "a", "script, img"].map((tag) => reply.locator(tag).count())),
    [1, 1, 1, 0],
  );
  assert.match((await it.page.reload()).headers()["content-security-policy"], /default-src 'none'; script-src 'self';/);
});

test("a stream goes on through a reload and in a second tab, can be stopped, and a kill loses no message", async (t) => {
  const it = await chatOf(t);
  await it.send("slowly", { waits: false });
  await it.message("heard: slowly").waitFor();
  await it.page.reload();
  const other = await it.context.newPage();
  await other.goto(it.page.url());
  for (const page of [it.page, other])
    await page.locator("[aria-busy=true] .body", { hasText: "heard: slowly" }).waitFor();
  it.mock.release();
  for (const page of [it.page, other])
    await page.locator("[aria-busy=false] .body", { hasText: "and the end" }).waitFor();

  await it.send("slowly again", { waits: false });
  await it.message("heard: slowly again").waitFor();
  await it.click("Stop");
  await settles(() => other.locator(".failure").allTextContents(), /Stopped/);
  await it.send("slowly once more", { waits: false });
  await it.message("heard: slowly once more").waitFor();
  await it.kill();
  await it.page.locator(".offline").waitFor();
  await it.start(it.port);
  await settles(() => it.texts(".failure"), /The studio ended before this reply did/);
  assert.deepEqual(await it.texts(".message.user .body"), ["slowly", "slowly again", "slowly once more"]);
});

test("a thread is exported, deleted and imported again", async (t) => {
  const it = await chatOf(t, "One");
  await settles(() => it.texts("h1"), ["A fine title"]);
  const folder = await it.api("POST /studio/folders", { name: "Work" });
  await it.api("POST /studio/threads/1", { do: "file", folder });
  await it.api("POST /studio/threads/1", { do: "chooseTools", tools: [] });
  const before = await it.api("GET /studio/threads/1/export");
  assert.deepEqual([before.folder, before.tools], ["Work", []]);
  const [download] = await Promise.all([it.page.waitForEvent("download"), it.choose("Export as JSON", "Thread menu")]);
  await it.choose("Delete the thread", "Thread menu");
  await it.submit();
  await it.named("heading", "A workbench for prompts").waitFor();
  const [chooser] = await Promise.all([
    it.page.waitForEvent("filechooser"),
    it.choose("Import a thread", "More to create"),
  ]);
  await chooser.setFiles(await download.path());
  await it.message("heard: One").waitFor();
  assert.deepEqual(await it.api("GET /studio/threads/2/export"), before);
});

test("a second studio on the same data shows a reply as it comes, and no failure", async (t) => {
  const it = await chatOf(t);
  const second = it.run("studio", "--no-open", "--port", "0");
  t.after(() => second.kill("SIGKILL"));
  const link = new URL(String((await once(second.stdout, "data"))[0]).trim());
  await it.send("slowly", { waits: false });
  const page = await browser.newPage();
  await page.goto(`${link}#/thread/1`);
  await page.locator("[aria-busy=true] .body", { hasText: "heard: slowly" }).waitFor();
  assert.equal(await page.locator(".failure").count(), 0);
  it.mock.release();
  await page.locator("[aria-busy=false] .body", { hasText: "and the end" }).waitFor();
  await page.close();
});

test("a prompt that is being typed outlasts a reload", async (t) => {
  const it = await chatOf(t);
  await it.click("Edit", it.message("helpful"));
  await it.field("Text").fill("Half a thought");
  await it.page.reload();
  assert.equal(await it.field("Text").inputValue(), "Half a thought");
  await it.click("Cancel");
  await settles(() => it.page.evaluate("Object.keys(localStorage).filter((key) => key.startsWith('edit'))"), []);

  const folder = await it.api("POST /studio/folders", { name: "Work" });
  for (const [hash, label] of [
    ["settings/models", "Default system prompt"],
    [`folder/${folder}`, "Unified system prompt"],
  ]) {
    await it.go(hash);
    await it.field(label).fill("Unfinished");
    await it.page.reload();
    assert.equal(await it.field(label).inputValue(), "Unfinished");
  }
  await settles(async () => (await it.api("GET /studio/settings")).settings.systemPrompt, "Unfinished");
  await settles(async () => (await it.api("GET /studio/library")).folders[0].systemPrompt, "Unfinished");
});

test("a summary that is being typed outlasts a reload", async (t) => {
  const it = await chatOf(t, "One");
  await it.choose("Compress up to here");
  await it.field("Summary").fill("Half a summary");
  await it.field("Their format").fill("Verse");
  await it.page.reload();
  assert.equal(await it.field("Summary").inputValue(), "Half a summary");
  await it.confirm();
  await it.send("Two");
  assert.match(it.sent()[1], /Half a summary\nFormat: Verse$/);
  assert.equal(it.mock.all("summary").length, 1);
  assert.deepEqual(await it.page.evaluate("Object.keys(localStorage).filter((key) => key.startsWith('summary'))"), []);
});

test("a wide table keeps its numbers whole", async (t) => {
  const row = (cell) => `|${Array(9).fill(cell).join("|")}|`;
  const it = await chatOf(t, `say ${[row("A long heading"), row("-"), row("1234567.89")].join("\n")}`);
  const linesOf = (cell) => {
    const range = cell.ownerDocument.createRange();
    range.selectNodeContents(cell);
    return range.getClientRects().length;
  };
  assert.equal(await it.page.locator(".prose td").first().evaluate(linesOf), 1);
});

test("every page fits a phone", async (t) => {
  const it = await studio(t, browser, { viewport: { width: 375, height: 700 } });
  await it.click("Menu");
  await it.newChat();
  await it.send("Hello");
  await it.click("Graph");
  await it.card("heard").waitFor();
  for (const hash of [
    "thread/1",
    "runs",
    "traces",
    "settings/providers",
    "settings/models",
    "settings/memory",
    "settings/tools",
  ]) {
    await it.go(hash);
    await it.page.locator("h1").waitFor({ state: "attached" });
    assert.deepEqual(
      await it.page
        .locator(".page, .bar, .scroller")
        .evaluateAll((all) => all.filter((it) => it.scrollWidth > 375).map((it) => it.className)),
      [],
      hash,
    );
  }
});
