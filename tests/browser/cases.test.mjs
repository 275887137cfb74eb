// The ways from a thread back into the project, and decision traces.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch } from "./support/browser.mjs";
import { settles, studio } from "./support/studio.mjs";

const browser = await launch();
after(() => browser.close());

test("a branch is saved as a case", async (t) => {
  const it = await studio(t, browser);
  await it.newChat();
  await it.send('say {"fare": "PLUS"}');
  await it.choose("Save as a case");
  await it.submit({ Id: "flex" });
  await settles(() => it.texts("dialog .problem"), /is taken/);
  await it.submit({ Id: "", Tags: "new, smoke" });
  await settles(() => it.texts(".toast"), /fares-001 at cases.jsonl:3/);
  assert.deepEqual(JSON.parse(it.read("cases.jsonl").split("\n")[2]), {
    caseId: "fares-001",
    input: 'say {"fare": "PLUS"}',
    expected: { fare: "PLUS" },
    tags: ["new", "smoke"],
  });
});

test("broken JSON and a known input are not saved, and a conversation is saved as messages", async (t) => {
  const it = await studio(t, browser);
  await it.newChat();
  await it.send("Hello");
  await it.send("say Bye");
  await it.choose("Save as a case");
  const conversation = await it.field("Input").inputValue();
  for (const [values, refusal] of [
    [{ Input: '{"from": "Oslo",}' }, /The input is not valid JSON/],
    [{ Input: "[1, 2," }, /The input is not valid JSON/],
    [{ Input: "new", Expected: '{"fare": FLEX}' }, /The expected output is not valid JSON/],
    [
      { Input: "cheap\n", Expected: '{"fare": "FLEX"}' },
      /basic has this input already, and expects something else; edit it at cases.jsonl:2/,
    ],
  ]) {
    await it.submit(values);
    await settles(() => it.texts("dialog > form > .problem"), refusal);
  }
  await it.confirm({ Input: conversation });
  assert.deepEqual(
    JSON.parse(it.read("cases.jsonl").split("\n")[2]).messages.map((message) => message.content),
    ["Hello", "alpha heard: Hello", "say Bye"],
  );
});

/** Runs the suite, and opens its first failing case as a thread. */
async function openCase(it) {
  await it.command("run");
  await it.go(`run/${(await it.api("GET /studio/runs"))[0].id}`);
  await it.click("Open as a thread");
  await it.field("Message").waitFor();
}

async function editRoot(it, Text) {
  await it.click("Edit", it.page.locator(".message.system"));
  await it.confirm({ Text });
}

test("a follow-up in a flow's thread becomes one more of its turns", async (t) => {
  const it = await studio(t, browser);
  it.write("flow.yaml", "steps:\n  - system: ${prompt}\n  - user: ${input.turns.0}\n  - assistant: {llm: {}}\n");
  it.writeCases([{ caseId: "talk", input: { turns: ["Hello"], tier: "gold" }, expected: { fare: "FLEX" } }]);
  it.configure((suite) => (suite.flowPath = "flow.yaml"));
  await openCase(it);
  await it.send("And back?");
  await it.choose("Save as a case");
  assert.deepEqual(JSON.parse(await it.field("Input").inputValue()), { turns: ["Hello", "And back?"], tier: "gold" });
});

/** Opens the case of a flow that asks twice, each time with a part of the input. */
async function openFlow(it) {
  const steps = [
    "system: ${prompt}",
    "user: ${input.turns.0}",
    "assistant: {llm: {}}",
    "user: Check ${input.turns.0}",
    "assistant: {llm: {}}",
  ];
  it.write("flow.yaml", `steps:\n${steps.map((step) => `  - ${step}\n`).join("")}`);
  it.writeCases([{ caseId: "talk", input: { turns: ["Oslo"] }, expected: { fare: "FLEX" } }]);
  it.configure((suite) => (suite.flowPath = "flow.yaml"));
  it.mock.answers.chat = "Noted.";
  await openCase(it);
}

test("a flow's turns are noted in the box, and are not sent once its input is edited or removed", async (t) => {
  const it = await studio(t, browser);
  await openFlow(it);
  await it.click("Context");
  await settles(() => it.texts(".block small"), ["With the 3 turns that led to it, in place of the input above"]);
  await it.send("One");
  const noted = "assistant: Noted.";
  assert.deepEqual(it.sent().slice(1), ["user: Oslo", noted, "user: Check Oslo", noted, "user: One"]);

  const [first, edited] = ['{"turns":["Oslo"]}', '{"turns":["Bern"]}'];
  await it.api("POST /studio/threads/1", { do: "edit", node: 1, was: first, content: edited });
  await settles(() => it.texts(".block small"), []);
  await it.send("Two");
  assert.deepEqual(it.sent().slice(1), [`user: ${edited}`, noted, "user: One", noted, "user: Two"]);

  await it.click("Use its input");
  await settles(() => it.texts(".block small"), /3 turns/);
  await it.click("Remove", it.page.locator(".block", { hasText: "Oslo" }));
  await settles(() => it.texts(".block small"), []);
  await it.send("Three");
  assert.deepEqual(it.sent().slice(1), [noted, "user: One", noted, "user: Two", noted, "user: Three"]);
});

test("the next version keeps what was edited in the file since the run, or says why it cannot", async (t) => {
  const it = await studio(t, browser);
  it.write("prompts/fares/v1.0.0.md", "Name the fare.\n\nBe brief.\n");
  await openCase(it);
  await editRoot(it, "Name the cheapest fare.\n\nBe brief.\n");
  it.write("prompts/fares/v1.0.0.md", "Name the fare.\r\n\r\nBe brief.\r\nNever guess.\r\n");
  await it.click("Save as the next version");
  await settles(() => it.texts("dialog"), /Those edits are kept/);
  await it.confirm();
  assert.equal(it.read("prompts/fares/v1.1.0.md"), "Name the cheapest fare.\r\n\r\nBe brief.\r\nNever guess.\r\n");
  await it.page.locator(".message.system", { hasText: "Never guess." }).waitFor();

  await editRoot(it, "Name the best fare.\n");
  it.write("prompts/fares/v1.1.0.md", "Name any fare.\n");
  await it.click("Save as the next version");
  await it.submit();
  await settles(() => it.texts("dialog > form > .problem"), /same lines have been edited/);
  await it.page.getByLabel("Drop those edits").check();
  await it.confirm();
  assert.equal(it.read("prompts/fares/v1.2.0.md"), "Name the best fare.\n");
});

test("an edit whose reply was stopped can be brought back", async (t) => {
  const it = await studio(t, browser);
  await openCase(it);
  it.mock.answers.chat = () => new Promise(() => {});
  await editRoot(it, "An hour of work");
  await it.click("Stop");
  await it.page.locator(".failure").waitFor();
  for (const [tab, prompt] of [
    ["alpha", "Name the fare.\n"],
    ["alpha (2)", "An hour of work"],
  ]) {
    await it.click(tab);
    await it.named("button", tab).and(it.page.locator("[aria-pressed=true]")).waitFor();
    await it.click("Use its prompt");
    await settles(() => it.texts(".message.system .body"), [prompt]);
  }
});

test("a follow-up is never graded as the case, whatever the box holds", async (t) => {
  const it = await studio(t, browser);
  it.writeCases([{ caseId: "a", input: "say no", expected: "yes" }]);
  await openCase(it);
  await it.api("POST /studio/threads/1", { do: "clearBlocks" });
  await it.send("say yes");
  await settles(() => it.texts(".failure"), /needs its system prompt/);
  await it.api("POST /studio/threads/1", { do: "addBlock", node: 0, before: "node:3" });
  await it.click("Try again");
  await settles(() => it.page.locator(".message.assistant .body").allInnerTexts(), ["no", "yes"]);
  await it.named("button", "Stop").waitFor({ state: "hidden" });
  assert.equal(await it.page.locator(".badge.pass").count(), 0);
});

test("a grade does not hold under an edited input, and a run takes the thread's model", async (t) => {
  const it = await studio(t, browser, { settings: () => ({ models: { local: { beta: true } } }) });
  it.writeCases([{ caseId: "a", input: "say yes", expected: "yes" }]);
  await openCase(it);
  await it.api("POST /studio/threads/1", { do: "chooseModels", models: [{ provider: "local", model: "beta" }] });
  await it.click("Edit", it.page.locator(".message.user"));
  await it.confirm({ Text: "say no" });
  await settles(() => it.texts(".card .badge").then((all) => all.sort()), ["fail", "outdated"]);
  await it.click("alpha");
  await it.click("Use its input");
  await settles(() => it.texts(".card .badge").then((all) => all.sort()), ["outdated", "pass"]);
  await it.click("Run the suite");
  assert.equal(await it.field("Model").inputValue(), "beta");
});

/** Edits a message of a case's thread, and waits until it has been asked again. */
async function editAndAsk(it, kind, Text) {
  const requests = it.mock.all("chat").length;
  await it.click("Edit", it.page.locator(`.message.${kind}`).first());
  await it.confirm({ Text });
  await settles(() => it.mock.all("chat").length > requests, true);
  const isStreaming = ({ nodes }) => nodes.some((node) => node.reply?.isStreaming);
  await settles(() => it.api("GET /studio/threads/1").then(isStreaming), false);
  await it.named("button", "Stop").waitFor({ state: "hidden" });
}

test("erasing takes the earlier prompts and inputs from their replies, which stay outdated", async (t) => {
  const it = await studio(t, browser);
  await openFlow(it);
  await editAndAsk(it, "system", "PRIVATE prompt");
  await editAndAsk(it, "user", '{"turns": ["PRIVATE input"]}');
  await it.send("A follow-up");
  await editAndAsk(it, "system", "Name the fare.");
  await editAndAsk(it, "user", '{"turns": ["harmless"]}');
  assert.ok(it.isOnDisk("PRIVATE prompt") && it.isOnDisk("PRIVATE input"));
  await it.choose("Erase what was deleted or edited", "Thread menu");
  await it.confirm();
  assert.ok(!it.isOnDisk("PRIVATE"));
  assert.doesNotMatch(JSON.stringify(await it.api("GET /studio/threads/1/export")), /PRIVATE/);

  await editAndAsk(it, "user", '{"turns": ["other"]}');
  await it.click("alpha (2)");
  await settles(
    () => it.texts(".earlier"),
    ["This answered a system prompt that has been erased.", "This answered an input that has been erased."],
  );
  assert.deepEqual(await it.texts(".message .badge"), ["outdated"]);
  await it.choose("Save as a case");
  await settles(() => it.texts("dialog .fields .problem"), /has been erased/);
  assert.equal(await it.field("Input").inputValue(), "");
});

test("an outdated reply is saved with the input that it answered", async (t) => {
  const it = await studio(t, browser);
  await openCase(it);
  await editAndAsk(it, "user", "say first");
  await editAndAsk(it, "user", "say second");
  await it.click("alpha (2)");
  await it.named("button", "Use its input").waitFor();
  await it.choose("Save as a case");
  await settles(() => it.texts("dialog .fields .problem"), /from before your edit/);
  await it.confirm();
  const { input, expected } = JSON.parse(it.read("cases.jsonl").split("\n")[2]);
  assert.deepEqual([input, expected], ["say first", "first"]);
});

test("a case gets only the messages that its reply got, and a later edit is pointed out", async (t) => {
  const it = await studio(t, browser);
  await it.newChat();
  await it.send("Secret");
  for (const key of ["node:1", "node:2"]) await it.api("POST /studio/threads/1", { do: "removeBlock", key });
  await it.send("Two");
  await it.send("Three");
  await it.api("POST /studio/threads/1", { do: "activate", node: 6 });
  await it.choose("Save as a case");
  const messages = JSON.parse(await it.field("Input").inputValue());
  assert.deepEqual(
    messages.map((message) => message.content),
    ["Two", "alpha heard: Two", "Three"],
  );
  assert.deepEqual(await it.texts("dialog .fields .problem"), [""]);
  await it.click("Cancel");

  await it.api("POST /studio/threads/1", { do: "edit", node: 3, was: "Two", content: "2" });
  await it.choose("Save as a case");
  await settles(() => it.texts("dialog .fields .problem"), /edited after this reply/);
});

test("an empty message is not asked", async (t) => {
  const it = await studio(t, browser);
  await openCase(it);
  await it.click("Edit", it.page.locator(".message.user"));
  await it.submit({ Text: " " });
  await settles(() => it.texts("dialog .problem"), /cannot be empty/);
  await it.click("Cancel");

  await it.newChat();
  await it.send("Hello");
  const requests = it.mock.all("chat").length;
  await it.click("Edit", it.page.locator(".message.user"));
  await it.confirm({ Text: "" });
  await it.click("Retry");
  await settles(() => it.texts(".toast"), /message is empty/);
  assert.equal(it.mock.all("chat").length, requests);
});

test("a stored trace and a case's own are drawn as graphs", async (t) => {
  const it = await studio(t, browser);
  await it.api("POST /api/traces", {
    trace_id: "t",
    agent_id: "a",
    workflow_id: "w",
    entity_type: "claim",
    entity_id: "<b>17",
  });
  for (const id of ["Small", "New"]) await it.api("POST /api/traces/t/steps", { id, title: id });
  await it.api("POST /api/traces/t/relations", { parent_id: "Small", child_id: "New", is_pro: false });
  await it.api("POST /api/traces/t/seal", { action: "approve" });
  await it.named("link", "Traces").click();
  await it.named("link", "claim <b>17").click();
  await settles(() => it.texts(".stance"), ["approve", "Pro", "Con"]);
  assert.match(String(await it.texts(".legend")), /supports the decision/);

  it.configure((suite) => (suite.trace = "passive"));
  it.mock.answers.chat = "- Low risk\n\nRejected.";
  await it.api("POST /studio/started", { suite: "fares" });
  await it.go("live");
  await it.click("Show the trace");
  await settles(() => it.texts(".step"), ["rejectRejected.", "Pro Low risk risk_assessment"]);
});
