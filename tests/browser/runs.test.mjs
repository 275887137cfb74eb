// The studio and the tests: runs, traces, and the way from a failing case to a green run.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch } from "./support/browser.mjs";
import { settles, studio } from "./support/studio.mjs";

const browser = await launch();
after(() => browser.close());

const fare = ({ messages: [system, user] }) =>
  JSON.stringify({ fare: system.content.includes("cheapest") && user.content === "cheap" ? "BASIC" : "FLEX" });

test("a failing case becomes a thread, an edit, the next version and a green run", async (t) => {
  const it = await studio(t, browser, { settings: () => ({ models: { local: { beta: true } } }) });
  let release;
  it.mock.answers.chat = (body) =>
    body.messages[1].content === "cheap" ? new Promise((resolve) => (release = () => resolve(fare(body)))) : fare(body);
  await it.named("link", "Runs").click();
  await it.click("Run the suite");
  await it.submit();
  await settles(() => it.texts("[role=option]"), ["passflex"]);
  await settles(() => it.texts(".bar"), /v1\.0\.0.*local\/alpha/);
  await settles(() => typeof release, "function");
  it.mock.answers.chat = fare;
  release();
  await settles(() => it.texts(".findings"), /expected "BASIC"\s+got\s+"FLEX"/);
  await it.click("fail 1");
  assert.deepEqual(await it.texts("[role=option]"), ["failbasic"]);
  await it.click("all 2");
  await it.field("Filter by id or tag").fill("smoke");
  assert.deepEqual(await it.texts("[role=option]"), ["passflexsmoke"]);

  await it.click("Open as a thread");
  await settles(() => it.texts(".message .body"), ["Name the fare.\n", "cheap", '{"fare":"FLEX"}']);
  await it.click("Models");
  await it.field("local/beta").check();
  await settles(() => it.texts('[aria-label="Models"]'), ["alpha, beta"]);
  await it.click("Ask them now");
  await settles(() => it.texts(".card .badge"), ["fail", "fail", "fail"]);
  await it.click("Edit", it.message("Name the fare."));
  await it.submit({ Text: "Name the cheapest fare.\n" });
  await settles(() => it.texts(".siblings .dot.pass").then((all) => all.length), 2);
  assert.deepEqual(
    [it.sent(), it.mock.last().body.tools],
    [["system: Name the cheapest fare.\n", "user: cheap"], undefined],
  );

  await it.click("Edit", it.message("Name the cheapest fare."));
  await it.submit({ Text: "Name any fare.\n" });
  await settles(() => it.texts(".siblings .dot.fail").then((all) => all.length), 5);
  assert.deepEqual(await it.texts(".earlier"), []);
  await it.page.locator(".siblings button:has(.dot.pass)").first().click();
  await settles(() => it.texts(".earlier"), /another system prompt/);
  await it.click("Save as the next version");
  await settles(() => it.texts("dialog .problem"), /answered another text/);
  await it.click("Cancel");
  await it.click("Use its prompt");
  await settles(() => it.texts(".earlier"), []);

  await it.click("Save as the next version");
  await it.submit();
  await it.click("Run the suite");
  assert.equal(it.read("prompts/fares/v1.1.0.md"), "Name the cheapest fare.\n");
  await it.submit();
  await settles(() => it.texts(".bar .badge"), ["2 of 2 passed (100%)"]);

  await it.named("link", "All runs").click();
  await settles(
    () => it.texts(".plot circle title").then((all) => all.slice(0, 4).map((it) => it.split(" (")[0])),
    [
      "v1.0.0, local/alpha: 50%",
      "v1.1.0, local/alpha: 100%",
      "v1.0.0, local/alpha: $0.0002",
      "v1.1.0, local/alpha: $0.0002",
    ],
  );
  for (const box of await it.page.locator("td input").all()) await box.check();
  await it.click("Compare the two");
  await settles(() => it.texts(".sides .badge"), ["fail", "pass"]);
  assert.deepEqual(
    [await it.texts("[role=option] .badge"), await it.texts(".summary .wanted")],
    [["improved"], ["+ Name the cheapest fare."]],
  );
});

test("a run under way shows why a case failed, and says so once it is stopped", async (t) => {
  const it = await studio(t, browser);
  it.mock.answers.chat = (body) => (body.messages[1].content === "cheap" ? fare(body) : new Promise(() => {}));
  await it.api("POST /studio/started", { suite: "fares" });
  await it.go("live");
  await settles(() => it.texts("[role=option]"), /^failbasic.*not the expected value/);
  await settles(() => it.texts(".tally"), /1 of 2 cases · \$0\.0002/);
  await it.command("run --case basic --model faulty");
  await it.page.locator("[role=option]").click();
  await settles(() => it.texts(".findings"), /expected "BASIC"/);
  const fetched = [];
  it.page.on(
    "request",
    (request) => request.url().includes("/started?") && fetched.push(new URL(request.url()).search),
  );
  await it.click("Stop");
  await settles(() => it.texts(".failure"), /promptmgr run --resume/);
  assert.deepEqual([...new Set(fetched)], ["?from=1"]);
  await it.named("link", "See what was finished").click();
  await settles(() => it.texts(".bar .badge"), /0 of 1 passed \(0%\), then stopped/);
  await it.named("link", "All runs").click();
  await settles(() => it.texts(".plots").then(([text]) => text?.split("No whole run yet.").length), 4);

  it.write("cases.jsonl", "{");
  await it.api("POST /studio/started", { suite: "fares" });
  await it.go("live");
  await settles(() => it.texts(".failure"), /finish\. cases\.jsonl:1/);
});

const APP = `
async function ask(content) {
  const body = JSON.stringify({ model: "beta", messages: [{ role: "user", content }] });
  const response = await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body });
  return (await response.json()).choices[0].message.content;
}

export async function answer(question) {
  console.log("looking up", question);
  return { fare: await ask(await ask("say say FLEX")) };
}
`;

test("an app's run shows its calls in order, and has no thread", async (t) => {
  const it = await studio(t, browser);
  it.write("app.mjs", APP);
  it.configure((suite) => Object.assign(suite, { promptId: undefined, app: { module: "app.mjs" } }));
  await it.named("link", "Runs").click();
  await it.click("Run the suite");
  await it.submit();
  await settles(
    () => it.texts(".detail .turn").then((all) => all.slice(0, -1).map((text) => text.trim())),
    [
      "inputcheap",
      "usersay say FLEX",
      "assistantsay FLEX",
      "usersay FLEX",
      "assistantFLEX",
      "the app printedlooking up cheap",
      'output{"fare":"FLEX"}',
    ],
  );
  assert.match(String(await it.texts(".call h3")), /^Call 1 local\/beta · 100 tokens in, 20 out .*,Call 2 /);
  assert.match(String(await it.texts(".page .bar")), /fares app.*its own model/);
  assert.equal(await it.named("button", "Open as a thread").count(), 0);
});

const numbered = (count, row) => Array.from({ length: count }, (_, at) => ({ caseId: `c${at}`, ...row(at) }));
const runIds = async (it) => (await it.api("GET /studio/runs")).map((run) => run.id);

test("the pass rate is the terminal's, in the list, the plot, the run and the Markdown", async (t) => {
  const it = await studio(t, browser);
  it.writeCases(numbered(3, (at) => ({ input: `say ${at}`, expected: at ? at : undefined })));
  assert.match(await it.command("run"), /2 of 3 passed \(66\.6%\)/);
  await it.go("runs");
  await settles(() => it.texts("tbody tr"), /66\.6% 2\/3, 1 not graded/);
  assert.match((await it.texts(".plot circle title"))[0], /: 66\.6% /);
  await it.page.locator("tbody a").click();
  await settles(() => it.texts(".bar .badge"), ["2 of 3 passed (66.6%), 1 not graded"]);
  assert.match(await it.command("run --format markdown"), /66\.6%/);
});

test("two runs name their models, filter by tag, and tell added cases from those not run", async (t) => {
  const it = await studio(t, browser);
  it.mock.answers.chat = (body) => JSON.stringify({ fare: body.model === "alpha" ? "FLEX" : "BASIC" });
  await it.command("run");
  it.write("cases.jsonl", `${it.read("cases.jsonl")}{"caseId": "new", "input": "x", "expected": {}}\n`);
  await it.command("run --model beta");
  await it.command("run --max-calls 1 --concurrency 1");
  const [stopped, second, first] = await runIds(it);
  await it.go(`compare/${first}/${second}`);
  await settles(() => it.texts(".summary b"), ["v1.0.0 · local/alpha", "v1.0.0 · local/beta"]);
  await it.page.locator("[role=option]", { hasText: "added" }).click();
  await settles(() => it.texts(".sides > div").then(([before]) => before), /This run does not have the case\.$/);
  await it.field("Filter by id or tag").fill("smoke");
  assert.match(String(await it.texts("[role=option]")), /^regressedflex[^,]*,[^,]*$/);
  for (const pair of [`${first}/${stopped}`, `${stopped}/${first}`]) {
    await it.go(`compare/${pair}`);
    await settles(() => it.texts("[role=option] .badge"), ["not run"]);
  }
});

test("scores are plotted, and a run has its confusion matrix and each case's history", async (t) => {
  const it = await studio(t, browser);
  it.write("checks.json", JSON.stringify({ scores: { overlap: { op: "rouge", path: "output.fare", min: 1 } } }));
  it.configure((suite) => Object.assign(suite, { assertionsPath: "checks.json", classify: "output.fare" }));
  it.mock.answers.chat = fare;
  await it.command("run");
  it.write("prompts/fares/v1.1.0.md", "Name the cheapest fare.\n");
  await it.command("run");
  await it.go("runs");
  await settles(() => it.texts(".plot figcaption"), ["Pass rate", "overlap", "macro F1", "Cost a case", "Latency"]);
  await it.named("link", "v1.0.0").click();
  await settles(() => it.texts(".matrix tr"), ["expected ↓ given →BASICFLEX", "BASIC01", "FLEX01"]);
  await it.page.locator("[role=option]", { hasText: "basic" }).click();
  await settles(() => it.texts(".history"), /passed in 1 of its last 2 runs/);
  assert.match(String(await it.texts(".turn")), /measuredoverlap: 0/);
  await it.page.locator(".marks a").last().click();
  await settles(() => it.texts("h1, .detail h2, .detail .badge"), ["fares v1.1.0", "basic", "pass"]);
});

for (const commands of [["--blame"], ["", "blame"]]) {
  test(`the last gate shows its verdict, with the line that ${commands.at(-1)} found`, async (t) => {
    const it = await studio(t, browser);
    it.mock.answers.chat = fare;
    it.write("prompts/fares/v1.0.0.md", "Be brief.\nName the cheapest fare.\n");
    await it.command("run --out base.json");
    it.write("prompts/fares/v1.1.0.md", "Be very brief.\nName a fare.\n");
    await it.command(`ci --baseline base.json ${commands[0]}`.trim());
    if (commands[1]) await it.command(commands[1]);
    await it.go("runs");
    await it.named("link", /^Last gate FAIL 1 regressed of 2/).click();
    await settles(() => it.texts(".findings"), /v1\.1\.0\.md:2\s+- Name the cheapest fare\.\s+\+ Name a fare\./);
    await it.named("link", "basic").click();
    await settles(() => it.texts(".detail h2"), ["basic"]);
  });
}

function withJudge(it, checks, judge) {
  it.write("checks.json", JSON.stringify(checks));
  it.configure((suite) =>
    Object.assign(suite, { assertionsPath: "checks.json", judge: { provider: "local", model: "beta" } }),
  );
  it.mock.answers.chat = (body) => {
    const [system, user] = body.messages.map((message) => message.content);
    return body.model === "beta" ? JSON.stringify(judge(user)) : `${system.trim()} ${user}`;
  };
}

test("the gate's page has the pairs that a judge compared", async (t) => {
  const it = await studio(t, browser);
  it.writeCases(numbered(12, (at) => ({ input: `question ${at}` })));
  const prefer = (asked) => ({
    reason: "It is kinder.",
    winner: asked.indexOf("Kindly") < asked.indexOf("Curtly") ? "first" : "second",
  });
  withJudge(it, { scores: { better: { op: "prefer", value: "Which is kinder?" } } }, prefer);
  it.write("prompts/fares/v1.0.0.md", "Kindly");
  await it.command("run --out base.json");
  it.write("prompts/fares/v1.1.0.md", "Curtly");
  await it.command("ci --baseline base.json");
  await it.go("gate/fares");
  await settles(() => it.page.locator(".pair").count(), 12);
  assert.match(
    (await it.texts(".pair"))[0],
    /old is better betteroldKindly question (\d+)newCurtly question \1It is kinder/,
  );
});

test("answers are labelled by keyboard, blind to the judge, and calibrate agrees with the tally", async (t) => {
  const it = await studio(t, browser);
  it.writeCases(numbered(4, (at) => ({ input: `question ${at}`, expected: {} })));
  withJudge(it, { scores: { polite: { op: "judge", value: "It is polite." } } }, () => ({
    reason: "Secret reasons.",
    pass: true,
  }));
  await it.command("run");
  await it.go(`run/${(await runIds(it))[0]}`);
  await it.named("link", "Label").click();
  for (const [left, key] of [
    [4, "y"],
    [3, "s"],
    [2, "n"],
    [1, "y"],
  ]) {
    await settles(() => it.texts(".bar .faint"), new RegExp(`^${left} answer`));
    assert.doesNotMatch(await it.page.content(), /Secret reasons/);
    await it.page.keyboard.press(key);
  }
  await it.named("heading", "No answer is left to label").waitFor();
  assert.match(String(await it.texts(".labelling aside")), /agrees2 of 3, 66\.6%.*false passes1/);
  assert.match(await it.command("calibrate"), /2 of 3, 66\.6%/);
  await it.page.reload();
  await settles(() => it.texts(".bar .faint"), ["1 answer left"]);
});

test("undo takes back labels and skips in turn, and never someone else's label", async (t) => {
  const it = await studio(t, browser);
  it.writeCases(numbered(2, (at) => ({ input: `question ${at}`, expected: {} })));
  withJudge(it, { scores: { polite: { op: "judge", value: "It is polite." } } }, () => ({ reason: "", pass: true }));
  await it.command("run");
  await it.go(`run/${(await runIds(it))[0]}`);
  await it.named("link", "Label").click();
  await settles(() => it.texts(".bar .faint"), ["2 answers left"]);
  const [file] = await it.texts(".labelling aside code");
  const labels = () => [...it.read(file).matchAll(/"polite":(\w+)/g)].map(([, label]) => label);
  for (const [key, left, stored] of [
    ["y", 1, ["true"]],
    ["u", 2, []],
    ["s", 1, []],
    ["y", 0, ["true"]],
    ["u", 1, []],
    ["u", 2, []],
    ["n", 1, ["false"]],
  ]) {
    await it.page.keyboard.press(key);
    await settles(() => it.texts(".bar .faint"), new RegExp(`^${left} answer`));
    assert.deepEqual(labels(), stored);
  }
  it.write(file, `${it.read(file)}{"caseId":"theirs","input":"q","output":"a","labels":{"polite":true}}\n`);
  await it.page.keyboard.press("u");
  await it.page.getByText("is of another answer").waitFor();
  assert.deepEqual(labels(), ["false", "true"]);
});
