// What memory must not keep, and must not send.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch } from "./support/browser.mjs";
import { settles, studio } from "./support/studio.mjs";

const browser = await launch();
after(() => browser.close());

const bank = async (it, status = "active") =>
  (await it.api(`GET /studio/memories?status=${status}`)).hits.map((hit) => hit.text);
const readByWriter = (body) => JSON.parse(body.messages[1].content).messages;
const forced = { settings: () => ({ memory: { forcesMemory: true, forcesDocPatch: true } }) };

/** Notes the dog whenever it reads of it, each time in other words. */
function noteTheDog(it) {
  let times = 0;
  it.mock.answers.writer = (body) => {
    if (!String(readByWriter(body)).includes("Biscuit")) return "{}";
    const text = `The dog is Biscuit${times++ ? `, as said ${times} times` : ""}`;
    const folderDocPatch = [{ op: "append_unique", path: "/keyFacts", value: text }];
    return JSON.stringify({ memoryUpserts: [{ text, tags: ["pet"] }], folderDocPatch });
  };
}

/** Sends a message, and waits until the writer has been asked about it. */
async function say(it, text) {
  await it.send(text);
  await settles(() => readByWriter(it.mock.last("writer").body).at(-1), text);
}

test("a fact is found among old questions, none of which is remembered", async (t) => {
  const it = await studio(t, browser);
  noteTheDog(it);
  for (const text of ["My dog is Biscuit", "What is a monad?", "What is my time zone?"]) {
    await it.newChat();
    await say(it, text);
  }
  assert.deepEqual(await bank(it), ["The dog is Biscuit"]);
  for (let at = 0; at < 12; at++) await it.api("POST /studio/memories", { text: `What is my item ${at}` });
  for (const text of ["我的狗叫饼干", "我的工作是教师"]) await it.api("POST /studio/memories", { text });
  for (const [question, fact] of [
    ["What is my dog's name?", /Biscuit$/],
    ["我的狗叫什么名字？", /饼干$/],
  ]) {
    await it.newChat();
    await it.send(question);
    assert.match(it.sent()[1], fact);
  }
});

for (const way of ["deleted", "edited"]) {
  test(`a fact that is ${way} stays so, and takes its note along`, async (t) => {
    const it = await studio(t, browser);
    const folder = await it.api("POST /studio/folders", { name: "Home" });
    noteTheDog(it);
    await it.newChat("New chat in Home");
    await say(it, "My dog is Biscuit");
    await it.go(`folder/${folder}`);
    await settles(() => it.texts(".sheet"), /Biscuit/);
    await it.go("settings/memory");
    await it.click(way === "deleted" ? "Delete" : "Edit");
    if (way === "edited") await it.field("Text").fill("The dog is Rex");
    await settles(() => it.page.locator(".offspring .tick").allInnerTexts(), ["The dog is Biscuit · Doc of Home"]);
    await it.confirm();

    await it.go("thread/1");
    await say(it, "Nice weather");
    assert.deepEqual(readByWriter(it.mock.last("writer").body), ["Nice weather"]);
    it.mock.answers.writer = JSON.stringify({
      memoryUpserts: [
        { text: "the dog is Biscuit.", tags: ["pet"] },
        { text: "Likes sun", tags: ["taste"] },
      ],
      folderDocPatch: [{ op: "append_unique", path: "/keyFacts", value: "The dog is Biscuit" }],
    });
    await say(it, "Sunny");
    await settles(() => bank(it), way === "deleted" ? ["Likes sun"] : ["Likes sun", "The dog is Rex"]);
    assert.deepEqual((await it.api("GET /studio/library")).folders[0].doc.data.keyFacts, []);
  });
}

for (const place of ["the same thread", "another thread"]) {
  test(`an erased fact does not come back from a second mention in ${place}`, async (t) => {
    const it = await studio(t, browser);
    noteTheDog(it);
    await it.newChat();
    await say(it, "My dog is Biscuit");
    await settles(() => bank(it), ["The dog is Biscuit"]);
    it.mock.answers.writer = "{}";
    if (place === "another thread") await it.newChat();
    await say(it, "What food suits my dog Biscuit?");
    await say(it, "Thanks");
    await it.api("POST /studio/erasures", { items: [{ type: "memory", id: 1 }], staysForgotten: true });

    await say(it, "Nice weather");
    await say(it, "Sunny");
    assert.deepEqual(readByWriter(it.mock.last("writer").body), ["Nice weather", "Sunny"]);
  });
}

test("a deleted memory leaves earlier searches, and is erased from the disk", async (t) => {
  const it = await studio(t, browser);
  await it.api("POST /studio/memories", { text: "Keeps a parrot called Zanzibar" });
  it.mock.answers.chat = "Noted.";
  await it.newChat();
  await it.send('call search_memory {"query": "parrot"}');
  await it.send("And?");
  assert.match(String(it.sent()), /tool: .*Zanzibar/);
  await it.go("settings/memory");
  await it.click("Delete");
  await settles(() => bank(it), []);
  await it.go("thread/1");
  await it.send("And now?");
  assert.doesNotMatch(String(it.sent()), /Zanzibar/);

  await it.go("settings/memory");
  await it.field("Status").selectOption("deleted");
  assert.ok(it.isOnDisk("Zanzibar"));
  await it.click("Erase for good");
  await it.confirm();
  assert.deepEqual([await bank(it, "deleted"), it.isOnDisk("Zanzibar")], [[], false]);
});

test("an edited message and a deleted thread are sent no more, and take their memories along", async (t) => {
  const it = await studio(t, browser, { settings: () => ({ memory: { recent: true, forcesMemory: true } }) });
  it.mock.answers.chat = "Noted.";
  await it.newChat();
  await say(it, "My salary is 4711");
  await say(it, "I live in Tromsø");
  await it.newChat();
  await say(it, "What is my salary?");
  assert.equal(it.sent().filter((line) => line.includes("4711")).length, 2);

  await it.go("thread/1");
  await it.click("Edit", it.message("4711"));
  await settles(() => it.texts(".offspring .tick"), /4711 · Memory Bank/);
  await it.confirm({ Text: "My salary is private" });
  await it.go("thread/2");
  await it.send("My salary?");
  assert.doesNotMatch(String(it.sent()), /4711/);
  assert.match(String(it.sent()), /Tromsø/);

  await it.go("thread/1");
  await it.choose("Delete the thread", "Thread menu");
  await it.confirm();
  await it.named("heading", "A workbench for prompts").waitFor();
  await it.go("thread/2");
  await it.send("Where do I live?");
  assert.doesNotMatch(String(it.sent()), /Tromsø/);
  assert.ok(!it.isOnDisk("Tromsø") && !it.isOnDisk("salary is 4711"));

  await it.choose("Delete", "More", it.message("What is my salary?"));
  await it.confirm();
  await it.choose("Erase what was deleted or edited", "Thread menu");
  await it.confirm();
  assert.deepEqual([await bank(it), it.isOnDisk("What is my salary")], [[], false]);
});

test("erasing says what stays, and takes along a title that the user changes there", async (t) => {
  const it = await studio(t, browser);
  it.mock.answers.title = "A salary of 4711";
  await it.newChat();
  await say(it, "My salary is 4711");
  await settles(() => it.texts("h1"), ["A salary of 4711"]);
  await it.choose("Delete", "More", it.message("My salary"));
  await settles(() => it.page.locator(".message").count(), 1);
  await it.choose("Erase what was deleted or edited", "Thread menu");
  await settles(() => it.texts("dialog p"), /stays: a reply, its tool calls .* or the title/);
  await it.confirm({ Title: "Pay" });
  assert.ok(!it.isOnDisk("salary"));
});

test("a folder's first message stays in that folder, and out of a doc that was written by hand", async (t) => {
  const it = await studio(t, browser, forced);
  const work = await it.api("POST /studio/folders", { name: "Work" });
  await it.api("POST /studio/folders", { name: "Home" });
  await it.api(`PUT /studio/folders/${work}/doc`, { version: 0, data: { notes: ["By hand"] } });
  await it.newChat("New chat in Work");
  await say(it, "The merger is with Acme");
  await settles(() => bank(it), ["The merger is with Acme"]);
  assert.equal((await it.api("GET /studio/library")).folders[0].doc.data.summary, "");
  for (const [place, isFound] of [
    ["New chat in Home", false],
    ["New chat", false],
    ["New chat in Work", true],
  ]) {
    await it.newChat(place);
    await it.send(`call search_memory {"query": "merger", "folderId": ${work}}`);
    assert.equal(String(it.sent()).includes("Acme"), isFound, place);
  }
});

test("a folder's first message stays there when its tags are edited, also after a restart", async (t) => {
  const it = await studio(t, browser, forced);
  await it.api("POST /studio/folders", { name: "Work" });
  await it.newChat("New chat in Work");
  await say(it, "The merger is with Acme");
  await it.go("settings/memory");
  await it.click("Edit");
  await it.confirm({ Tags: "deal" });
  for (const restarts of [false, true]) {
    if (restarts) {
      await it.kill();
      await it.start(it.port);
      await it.go("settings/memory");
    }
    await it.newChat();
    await it.send('call search_memory {"query": "merger"}');
    assert.match(it.sent().at(-1), /^tool: /);
    assert.doesNotMatch(String(it.sent()), /Acme/);
  }
});

test("a switch holds in existing threads, and for what was typed while it was off", async (t) => {
  const it = await studio(t, browser, { settings: () => ({ memory: { recent: true } }) });
  const set = (memory) => it.api("PATCH /studio/settings", { memory });
  it.mock.answers.chat = "Noted.";
  await it.api("POST /studio/memories", { text: "Likes tea" });
  await it.newChat();
  await say(it, "Elsewhere");
  await it.newChat();
  await say(it, "tea");
  assert.match(String(it.sent()), /Elsewhere.*Likes tea/s);
  await set({ recent: false, autoInject: false });
  await say(it, "tea again");
  assert.doesNotMatch(String(it.sent()), /Elsewhere|Likes tea/);

  await set({ enabled: false });
  await it.send("Off the record");
  await set({ enabled: true, recent: true });
  await say(it, "Back on");
  assert.deepEqual(readByWriter(it.mock.last("writer").body), ["tea", "tea again", "Back on"]);
  await it.newChat();
  await it.send("Hello");
  assert.match(String(it.sent()), /Back on/);
  assert.doesNotMatch(String(it.sent()), /Off the record/);
});

async function editMessage(it, words, Text) {
  await it.click("Edit", it.message(words));
  await it.confirm({ Text });
}

test("an edit that is typed while memory is off is neither stored nor recalled", async (t) => {
  const it = await studio(t, browser, { settings: () => ({ memory: { recent: true } }) });
  const switchMemory = (enabled) => it.api("PATCH /studio/settings", { memory: { enabled } });
  it.mock.answers.chat = "Noted.";
  await it.newChat();
  await say(it, "Plan my meals");
  await say(it, "For a week");
  await switchMemory(false);
  await editMessage(it, "Plan my", "Plan my meels, I have diabetes");
  await it.click("Edit", it.page.locator(".message.assistant").last());
  await it.confirm({ Text: "Mind the diabetes." });
  await switchMemory(true);
  await editMessage(it, "Plan my", "Plan my meals, I have diabetes");
  await say(it, "Thanks");
  assert.deepEqual(readByWriter(it.mock.last("writer").body), ["For a week", "Thanks"]);
  await it.newChat();
  await it.send("Hello");
  assert.match(String(it.sent()), /Thanks/);
  assert.doesNotMatch(String(it.sent()), /diabetes/);
});

test("a message that is rewritten after its fact was deleted reaches memory, without its old reply", async (t) => {
  const it = await studio(t, browser, { settings: () => ({ memory: { recent: true } }) });
  noteTheDog(it);
  await it.newChat();
  await say(it, "My dog is Biscuit");
  await settles(() => bank(it), ["The dog is Biscuit"]);
  await it.api("PATCH /studio/memories/1", { status: "deleted" });
  await editMessage(it, "My dog", "My dog is Rex");
  await say(it, "Nice weather");
  assert.deepEqual(readByWriter(it.mock.last("writer").body), ["My dog is Rex", "Nice weather"]);
  await it.newChat();
  await it.send("Hello");
  assert.match(String(it.sent()), /Rex/);
  assert.doesNotMatch(String(it.sent()), /Biscuit/);
});

test("a failing writer is shown on every page, and a loose answer is understood", async (t) => {
  const it = await studio(t, browser);
  it.mock.answers.writer = "I would rather not.";
  await it.newChat();
  await say(it, "Hello");
  await it.page.reload();
  await it.named("link", "The memory writer failed").click();
  await settles(() => it.texts(".failure"), /did not answer with a JSON object/);
  it.mock.answers.writer = JSON.stringify({
    profilePatch: null,
    memoryUpserts: [{ text: "Likes tea", tags: "taste", scope: "User", confidence: "High", supersedes: null }],
  });
  await it.go("thread/1");
  await say(it, "I like tea");
  await it.named("link", "The memory writer failed").waitFor({ state: "hidden" });
  await it.go("settings/memory");
  await settles(() => it.texts(".memory"), /Likes tea taste.*high confidence/);
});

const offered = (it) =>
  it.page
    .locator(".offspring .tick")
    .evaluateAll((all) => all.map((it) => [it.textContent.split(" · ")[0], it.querySelector("input").checked]));
const noted = (...texts) =>
  JSON.stringify({ memoryUpserts: texts.map((text) => ({ text, tags: ["a"], scope: "folder" })) });

test("what is written by hand, or has other origins too, is not erased unasked", async (t) => {
  const it = await studio(t, browser);
  const data = { identity: { name: "Ann" }, notes: ["The user is allergic to peanuts", "The user is vegetarian"] };
  await it.api("PUT /studio/profile", { version: 0, data });
  await it.api("POST /studio/memories", { text: "The user is allergic to cats" });
  await it.go("settings/memory");
  await it.click("Delete");
  await settles(() => offered(it), [["The user is allergic to peanuts", false]]);
  await it.confirm();
  assert.deepEqual((await it.api("GET /studio/profile")).data.notes, data.notes);

  await it.api("POST /studio/memories", { text: "Lives in Oslo" });
  it.mock.answers.writer = noted("Lives in Oslo", "Has a boat").replaceAll("folder", "user");
  await it.newChat();
  await say(it, "I have a boat in Oslo");
  await settles(() => bank(it).then((all) => all.length), 2);
  await it.choose("Delete the thread", "Thread menu");
  await settles(
    () => offered(it),
    [
      ["Lives in Oslo", false],
      ["Has a boat", true],
    ],
  );
});

test("a fact that was noted a message later, in another language, is offered unticked", async (t) => {
  const it = await studio(t, browser);
  await it.api("POST /studio/folders", { name: "Home" });
  await it.newChat("New chat in Home");
  await say(it, "我的狗叫饼干");
  it.mock.answers.writer = noted("The user has a dog called Bing Gan", "Lives in Oslo");
  await say(it, "今天 Oslo 天气怎么样");
  await settles(() => bank(it).then((all) => all.length), 2);
  await it.click("Edit", it.message("我的狗"));
  await settles(() => offered(it), [["The user has a dog called Bing Gan", false]]);
});

test("a deletion holds against a writer that is still at work", async (t) => {
  const it = await studio(t, browser);
  const waiting = [];
  it.mock.answers.writer = () => new Promise((resolve) => waiting.push(resolve));
  await it.api("POST /studio/folders", { name: "Home" });
  await it.newChat("New chat in Home");
  await say(it, "My dog is Biscuit");
  waiting[0](noted("The dog is Biscuit"));
  await say(it, "My salary is 4711");
  await it.api("PATCH /studio/memories/1", { status: "deleted" });
  waiting[1](noted("Has a dog called Biscuit"));
  await settles(() => readByWriter(it.mock.last("writer").body), ["My salary is 4711"]);

  await it.choose("Delete the thread", "Thread menu");
  await it.page.locator("dialog").waitFor();
  waiting[2](noted("Earns 4711"));
  await settles(() => bank(it), ["Earns 4711"]);
  await it.submit();
  await settles(() => it.texts("dialog .problem"), /has just taken more/);
  await it.confirm();
  assert.deepEqual([await bank(it), it.isOnDisk("4711")], [[], false]);
});

test("forgetting a fact blocks no other, and a note takes its twin in the bank along", async (t) => {
  const it = await studio(t, browser);
  const [a] = [
    await it.api("POST /studio/folders", { name: "A" }),
    await it.api("POST /studio/folders", { name: "B" }),
  ];
  for (const memory of [{ text: "Uses Postgres", scope: "folder", folder: a }, { text: "Prefers C++" }])
    await it.api(`PATCH /studio/memories/${await it.api("POST /studio/memories", memory)}`, { status: "deleted" });
  it.mock.answers.writer = "{}";
  await it.newChat("New chat in B");
  await say(it, "We are on Postgres");
  const profilePatch = [{ op: "append_unique", path: "/notes", value: ["Prefers C++", "Uses Postgres"] }];
  it.mock.answers.writer = JSON.stringify({ ...JSON.parse(noted("Uses Postgres", "Prefers C#")), profilePatch });
  await say(it, "And C#");
  await settles(() => bank(it), ["Prefers C#", "Uses Postgres"]);
  await it.click("Edit", it.message("We are on"));
  await settles(
    () => offered(it),
    [
      ["Uses Postgres", true],
      ["Uses Postgres", true],
    ],
  );
  await it.click("Cancel");

  await it.go("settings/memory");
  await it.click("Edit the profile");
  assert.deepEqual(JSON.parse(await it.field("JSON").inputValue()).notes, ["Uses Postgres"]);
  await it.submit({ JSON: "{}" });
  await settles(() => offered(it), [["Uses Postgres", true]]);
  await it.confirm();
  assert.deepEqual(await bank(it), ["Prefers C#"]);
});

test("erasing a fact makes the one that it superseded active again, unless a newer one stands", async (t) => {
  const it = await studio(t, browser);
  const add = (text, ...supersedes) => it.api("POST /studio/memories", { text, supersedes });
  const erase = (id) => it.api("POST /studio/erasures", { items: [{ type: "memory", id }], staysForgotten: false });
  const oslo = await add("Lives in Oslo");
  const bergen = await add("Lives in Bergen", oslo);
  const bern = await add("Lives in Bern", bergen);
  await erase(bergen);
  assert.deepEqual(await bank(it), ["Lives in Bern"]);
  await erase(bern);
  assert.deepEqual(await bank(it), ["Lives in Oslo"]);
});
