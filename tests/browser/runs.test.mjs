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
  await settles(() => it.texts(".list .row"), ["passflex"]);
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
  await settles(() => it.texts(".list .row"), /^failbasic.*not the expected value/);
  await settles(() => it.texts(".wraps"), /1 of 2 cases · \$0\.0002/);
  await it.click("Stop");
  await settles(() => it.texts(".empty p"), /promptmgr run --resume/);
  await it.named("link", "See what was finished").click();
  await settles(() => it.texts(".bar .badge"), /0 of 1 passed \(0%\), then stopped/);
  await it.named("link", "All runs").click();
  await settles(() => it.texts(".plots").then(([text]) => text?.split("No whole run yet.").length), 4);

  it.write("cases.jsonl", "{");
  await it.api("POST /studio/started", { suite: "fares" });
  await it.go("live");
  await settles(() => it.texts(".empty p"), /^cases\.jsonl:1/);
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
  const config = JSON.parse(it.read("promptmanager.config.json"));
  config.suites = [{ ...config.suites[0], promptId: undefined, app: { module: "app.mjs" } }];
  it.write("app.mjs", APP);
  it.write("promptmanager.config.json", JSON.stringify(config));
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
