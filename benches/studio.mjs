// How quick the studio is, in a real browser: PROMPTMGR=target/release/promptmgr node benches/studio.mjs
import { once } from "node:events";

import { launch } from "../tests/browser/support/browser.mjs";
import { studio } from "../tests/browser/support/studio.mjs";

const [browser, cleanUps] = [await launch(), []];
const it = await studio({ after: (cleanUp) => cleanUps.push(cleanUp) }, browser);
const WORDS =
  "fare seat train ticket refund delay hotel receipt luggage airport window evening family visa insurance".split(" ");
const sentence = (seed, length) =>
  Array.from({ length }, (_, at) => WORDS[(seed * 7 + at * at * (seed % 11)) % WORDS.length]).join(" ");

async function measure(name, work, before) {
  const times = [];
  for (let round = 0; round < 5; round++) {
    await before?.();
    const began = performance.now();
    await work();
    times.push(performance.now() - began);
  }
  const [least, , median, , most] = times.sort((a, b) => a - b).map(Math.round);
  console.log(`${name.padEnd(52)} ${median} ms (${least} to ${most})`);
}

/** Moves something on each of 200 frames, and tells how long they took. */
async function scroll(name, selector, step) {
  const gaps = await it.page.locator(selector).evaluate(async (element, step) => {
    const [frame, all] = [() => new Promise(globalThis.requestAnimationFrame), []];
    for (let last = await frame(); all.length < 200;) {
      element.scrollTop += step;
      element.dispatchEvent(new globalThis.WheelEvent("wheel", { deltaY: step }));
      all.push(-last + (last = await frame()));
    }
    return all.sort((a, b) => a - b);
  }, step);
  console.log(`${name.padEnd(52)} ${gaps[100].toFixed(1)} ms a frame, ${gaps[190].toFixed(1)} at the 95th percentile`);
}

const leave = () => it.page.goto("about:blank");
const opens = (hash, selector) => async () => {
  await it.page.goto(`http://127.0.0.1:${it.port}/#/${hash}`);
  await it.page.waitForFunction((selector) => globalThis.document.querySelector(selector), selector);
};

await leave();
const node = (_, id) => ({
  id,
  parent: id ? id - 1 : null,
  type: id ? ["assistant", "user"][id % 2] : "system",
  content: `**${id}** ${sentence(id, 80)}`,
});
const nodes = Array.from({ length: 2000 }, node);
const thread = await it.api("POST /studio/import", {
  promptmgrThread: 1,
  title: "Long",
  active: 1999,
  context: nodes.map(({ id }) => id),
  models: [],
  nodes,
});
for (let at = 0; at < 10_000; at++)
  await it.api("POST /studio/memories", { text: `${at} ${sentence(at, 16)}`, tags: ["trip"] });
it.write(
  "cases.jsonl",
  Array.from(
    { length: 10_000 },
    (_, at) => `${JSON.stringify({ caseId: `case-${at}`, input: sentence(at, 20), expected: "no" })}\n`,
  ).join(""),
);
await once(it.run("run", "--concurrency", "16").stdout.resume(), "end");
const [{ id: run }] = await it.api("GET /studio/runs");

const search = () => it.api(`GET /studio/memories?limit=10&query=${sentence(3, 12).replaceAll(" ", "+")}`);
await measure("search 10,000 memories by their words", search);
it.mock.vector = (text) => Array.from({ length: 1536 }, (_, at) => ((at * text.length) % 17) - 8);
await it.api("PATCH /studio/settings", { memory: { embeddingModel: { provider: "local", model: "embedder" } } });
await it.api("POST /studio/embeddings");
await measure("search them by 1,536 dimensions, query included", search);

const restart = async () => (await leave(), await it.kill(), await it.start(it.port));
await measure(
  "start, until the first answer",
  async () => (await it.start(it.port), await it.api("GET /studio/settings")),
  it.kill,
);
await measure("the first search after a start", search, restart);
await measure("open a thread of 2,000 nodes, after a start", opens(`thread/${thread}`, ".card.active"), restart);
await scroll("  scroll its chat", "[role=log]", -60);
await scroll("  pan its graph", ".surface", -60);
await measure("open a run of 10,000 cases, after a start", opens(`run/${run}`, "[role=option]"), restart);
await scroll("  scroll its cases", "[role=listbox]", 120);

for (const cleanUp of cleanUps) await cleanUp();
await browser.close();
