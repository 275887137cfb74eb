// The HTML page in a real browser.
import assert from "node:assert/strict";
import { execFile, spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";

import { binary, launch } from "./support/browser.mjs";
import { provider } from "./support/provider.mjs";

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "promptmgr-page-"));
const browser = await launch();
after(async () => {
  await browser.close();
  fs.rmSync(folder, { recursive: true });
});

function promptmgr(line, code) {
  const { status, stderr } = spawnSync(binary, line.split(" "), { cwd: folder, env: { PATH: process.env.PATH } });
  assert.equal(status, code, String(stderr));
}

/** Opens a page, and notes every request that it makes and every error in it. */
async function open(file, options) {
  const page = await browser.newPage(options);
  const [url, trouble] = [pathToFileURL(path.join(folder, file)).href, []];
  page.on("request", (request) => request.url() === url || trouble.push(request.url()));
  page.on("console", (message) => trouble.push(message.text()));
  page.on("pageerror", (error) => trouble.push(error.message));
  await page.goto(url);
  return { page, trouble, shown: () => page.locator(".case:visible summary b").allTextContents() };
}

promptmgr("init", 0);
const gate = "ci --replay --suite customer-email-parser --baseline evals/customer-email/baseline.json";
promptmgr(`${gate} --prompt-version 1.1.0 --html gate.html --out b.json`, 1);

test("a regression is shown with the prompt's change, a plot and both conversations side by side", async () => {
  const { page, trouble } = await open("gate.html");
  assert.match(await page.locator("h1").textContent(), /FAIL/);
  assert.ok(await page.locator(".diff .deleted").first().isVisible());
  assert.ok((await page.locator(".plot .interval").first().boundingBox()).width > 10);
  const sides = await page.locator(".case[open]").first().locator(".side").all();
  const [before, now] = await Promise.all(sides.map((side) => side.boundingBox()));
  assert.ok(before.y === now.y && before.x + before.width <= now.x);
  assert.deepEqual(await Promise.all(sides.map((side) => side.locator(".outcome").textContent())), ["pass", "fail"]);
  assert.deepEqual(trouble, []);
});

test("the filters and the search choose the cases", async () => {
  const { page, shown } = await open("gate.html");
  const atFirst = await shown();
  await page.getByLabel("failing").check();
  assert.ok((await shown()).length > atFirst.length);
  await page.getByRole("searchbox").fill("Buchungscode");
  assert.deepEqual(await shown(), ["german"]);
  await page.getByRole("searchbox").fill("no such words");
  assert.ok(await page.getByText("No case matches").isVisible());
});

test("it fits a phone, and shows every case without scripts", async () => {
  const phone = await open("gate.html", { viewport: { width: 375, height: 700 } });
  assert.equal(await phone.page.evaluate("document.documentElement.scrollWidth"), 375);
  assert.equal((await (await open("gate.html", { javaScriptEnabled: false })).shown()).length, 15);
});

test("markup in a model's words stays text", async () => {
  const markup = "</pre><img src=x onerror=console.log(1)><script>console.log(2)</script>";
  const report = JSON.parse(fs.readFileSync(path.join(folder, "b.json")));
  report.prompt.text = report.model = markup;
  for (const item of report.cases) {
    item.tags = [markup];
    item.samples.forEach((sample) => (sample.messages.at(-1).content = markup));
  }
  fs.writeFileSync(path.join(folder, "c.json"), JSON.stringify(report));
  promptmgr("diff --baseline evals/customer-email/baseline.json --candidate c.json --html markup.html", 0);
  const { page, trouble } = await open("markup.html");
  assert.equal(await page.locator(".case[open] .side:last-child .turn pre").last().textContent(), markup);
  assert.deepEqual([await page.locator("img").count(), await page.locator("script").count(), trouble], [0, 1, []]);
});

test("compare's points hide no other, and a phone shows the cost", async () => {
  const mock = await provider();
  const models = ["a", "b", "c", "d"];
  const prices = Object.fromEntries(models.map((model) => [model, { input: 1, output: 5 }]));
  const suite = { id: "same", promptPath: "same.md", datasetPath: "same.jsonl", modelByProvider: { local: "a" } };
  const files = {
    "same.json": JSON.stringify({
      providers: { local: { api: "openai-chat", baseUrl: mock.url, prices } },
      suites: [suite],
    }),
    "same.md": "Repeat.",
    "same.jsonl": '{"caseId": "a", "input": "say yes", "expected": "yes"}\n',
  };
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(folder, name), text);
  const line = `compare --config same.json --html same.html ${models.map((model) => `--target local:${model}`).join(" ")}`;
  await promisify(execFile)(binary, line.split(" "), { cwd: folder }).finally(mock.close);
  const { page } = await open("same.html", { viewport: { width: 375, height: 700 } });
  const badges = await Promise.all((await page.locator(".lettered").all()).map((badge) => badge.boundingBox()));
  const isClearOf = (one, other) => one === other || Math.hypot(one.x - other.x, one.y - other.y) >= one.width - 1;
  assert.ok(badges.length === 4 && badges.every((one) => badges.every((other) => isClearOf(one, other))));
  const cost = await page.locator('[data-label="1,000 samples"]').last().boundingBox();
  assert.ok(cost.x + cost.width <= 375);
});
