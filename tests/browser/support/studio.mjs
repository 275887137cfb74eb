// A throwaway project with a studio in it, and a page on that.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { setTimeout } from "node:timers/promises";

import { binary } from "./browser.mjs";
import { provider } from "./provider.mjs";

/** Waits until a value is as wanted. */
export async function settles(read, wanted) {
  for (const began = Date.now(); ; await setTimeout(20)) {
    try {
      return wanted instanceof RegExp
        ? assert.match(String(await read()), wanted)
        : assert.deepEqual(await read(), wanted);
    } catch (error) {
      if (Date.now() - began > 20_000) throw error;
    }
  }
}

/** `t.after` gets the tidying up. The project has a suite `fares`, whose second case passes only with `cheapest` in the prompt. */
export async function studio(t, browser, { hasProject = true, settings, ...options } = {}) {
  const [folder, mock, trouble] = [fs.mkdtempSync(path.join(os.tmpdir(), "promptmgr-studio-")), await provider(), []];
  const write = (name, text) => (
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true }),
    fs.writeFileSync(path.join(folder, name), text)
  );
  if (hasProject) {
    const suite = { id: "fares", promptId: "fares", datasetPath: "cases.jsonl", modelByProvider: { local: "alpha" } };
    const local = { api: "openai-chat", baseUrl: mock.url, maxRetries: 0, prices: { alpha: { input: 1, output: 5 } } };
    write("promptmanager.config.json", JSON.stringify({ providers: { local }, suites: [suite] }));
    write("prompts/fares/v1.0.0.md", "Name the fare.\n");
    write(
      "cases.jsonl",
      '{"caseId": "flex", "input": "flexible", "expected": {"fare": "FLEX"}, "tags": ["smoke"]}\n{"caseId": "basic", "input": "cheap", "expected": {"fare": "BASIC"}}\n',
    );
  }
  const run = (...args) =>
    spawn(binary, args, {
      cwd: folder,
      env: { PATH: process.env.PATH, PROMPTMGR_DATA: path.join(folder, ".data") },
      stdio: ["ignore", "pipe", "ignore"],
    });
  let child, link;
  async function start(port = 0) {
    child = run("studio", "--no-open", "--port", port);
    link = new URL((await once(readline.createInterface(child.stdout), "line"))[0]);
  }
  const kill = () => (child.kill("SIGKILL"), once(child, "exit"));
  await start();

  async function api(line, body) {
    const [method, route] = line.split(" ");
    const response = await fetch(new URL(route, link), {
      method,
      body: JSON.stringify(body),
      headers: { authorization: `Bearer ${link.searchParams.get("token")}` },
    });
    assert.ok(response.ok, `${line}: ${await response.clone().text()}`);
    return response.json();
  }
  if (settings) await api("PATCH /studio/settings", settings(mock));

  const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options });
  context.setDefaultTimeout(20_000);
  context.on("request", (request) => request.url().includes(link.origin) || trouble.push(request.url()));
  context.on("weberror", (error) => trouble.push(error.error().message));
  context.on(
    "console",
    (message) => message.text().startsWith("Failed to load resource") || trouble.push(message.text()),
  );
  t.after(async () => {
    await context.close();
    await kill();
    mock.close();
    fs.rmSync(folder, { recursive: true });
    assert.deepEqual(trouble, []);
  });
  const page = await context.newPage();
  await page.goto(link.href);

  const named = (role, name, within) => (within ?? page).getByRole(role, { name, exact: typeof name === "string" });
  const click = (name, within) => named("button", name, within).last().click();
  const it = {
    page,
    context,
    mock,
    api,
    write,
    run,
    named,
    click,
    start,
    kill,
    port: link.port,
    /** Changes the project's config, and its first suite. */
    configure(change) {
      const config = JSON.parse(it.read("promptmanager.config.json"));
      change(config.suites[0], config);
      write("promptmanager.config.json", JSON.stringify(config));
    },
    writeCases: (cases) => write("cases.jsonl", cases.map((row) => `${JSON.stringify(row)}\n`).join("")),
    /** Runs a command to its end, and gives what it printed. */
    command: async (line) => Buffer.concat(await run(...line.split(" ")).stdout.toArray()).toString(),
    /** Whether any file of the studio's data has these words. */
    isOnDisk: (words) => ["studio.db", "studio.db-wal"].some((name) => it.read(`.data/${name}`).includes(words)),
    read: (name) => fs.readFileSync(path.join(folder, name), "utf8"),
    field: (name) => page.getByLabel(name, { exact: true }).last(),
    texts: (selector) => page.locator(selector).allTextContents(),
    message: (text) => page.locator(".message", { has: page.locator(".body", { hasText: text }) }).first(),
    card: (text) => page.locator(".card", { hasText: text }).first(),
    async go(hash) {
      await page.goto(`${link.origin}/#/${hash}`);
      await page.reload();
    },
    /** Fills in the open dialog, and sends it. */
    async submit(values = {}) {
      for (const [name, value] of Object.entries(values)) {
        const control = page.locator("dialog").getByLabel(name, { exact: true });
        await ((await control.evaluate((it) => it.tagName)) === "SELECT"
          ? control.selectOption(value)
          : control.fill(value));
      }
      await page.locator("dialog footer button").last().click();
    },
    /** The same, and waits until the dialog has closed. */
    async confirm(values) {
      await it.submit(values);
      await page.locator("dialog").waitFor({ state: "detached" });
    },
    async choose(item, opener = "More", within) {
      await click(opener, within);
      await click(item, page.locator(".popup"));
    },
    async newChat(label = "New chat") {
      const before = await page.evaluateHandle("document.querySelector('.composer')");
      await click(label);
      await page.waitForFunction(
        (old) => ![old, null].includes(globalThis.document.querySelector(".composer")),
        before,
      );
    },
    async send(text, { waits = true } = {}) {
      await it.field("Message").fill(text);
      await it.field("Message").press("Enter");
      await page.locator(".message.user", { hasText: text }).last().waitFor();
      if (waits) await named("button", "Stop").waitFor({ state: "hidden" });
    },
    /** The last chat request, as in `user: Hello`. */
    sent: () => mock.last().body.messages.map(({ role, content }) => `${role}: ${content}`),
  };
  return it;
}

export const withoutMemory = () => ({ memory: { enabled: false } });
