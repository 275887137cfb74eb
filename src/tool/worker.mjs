// Runs a tools module's handlers, one order at a time. Orders and answers are lines of JSON on a
// channel of their own, so a handler may print. `worker.rs` is the other end.
import { Buffer } from "node:buffer";
import dgram from "node:dgram";
import fs from "node:fs";
import { createRequire } from "node:module";
import net from "node:net";
import process from "node:process";
import { setImmediate } from "node:timers";
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";

/**
 * @typedef {{ do: "load", module: string, network: boolean }} Load
 * @typedef {{ do: "call", group: "handlers" | "checks", name: string, args: unknown, context: unknown, fresh: boolean }} Call
 * @typedef {{ tools?: unknown, handlers: Record<string, unknown>, checks: Record<string, unknown> }} Exports
 * @typedef {{ result?: unknown, error?: [kind: string, message: string], spent?: boolean }} Answer
 */

const END_OF_CALL = "\0promptmgr:end\0";

// A module is never freed, so a worker that has evaluated many asks to be replaced.
const MAX_EVALUATIONS = 5000;
const MAX_HEAP_GROWTH = 128 << 20;

/** @type {Answer} */
const NEVER_SETTLES = { error: ["Timeout", "it waits for a promise that nothing will ever settle"] };

const pipeName = process.env.PROMPTMGR_CHANNEL;
const channel = pipeName ? fs.openSync(pipeName, "r+") : 3;
delete process.env.PROMPTMGR_CHANNEL;
// Deno's `fs` knows no descriptor that it did not open itself.
const socket = "Deno" in globalThis && !pipeName ? new net.Socket({ fd: channel }) : undefined;
const arrivals = socket?.[Symbol.asyncIterator]();

// Handlers may replace these.
const { parse, stringify } = JSON;
const { readSync, writeSync } = fs;

const moduleCache = createRequire(pathToFileURL(`${process.cwd()}/`)).cache;
const inbox = Buffer.allocUnsafe(1 << 16);

let modulePath = "";
let evaluations = 0;
let heapAtLoad = 0;
/** @type {{ folder: string, variables: NodeJS.ProcessEnv }} */
let atLoad = { folder: ".", variables: {} };
/** @type {Exports} */
let current = { handlers: {}, checks: {} };
let touched = false;
/** @type {(error: unknown) => void} Fails the order in progress. */
let abort = () => {};

/** @returns {Promise<Load | Call>} */
async function nextOrder() {
  /** @type {Buffer[]} */
  const chunks = [];
  do {
    /** @type {Buffer | undefined} */
    const chunk = arrivals
      ? (await arrivals.next()).value
      : inbox.subarray(0, readSync(channel, inbox, 0, inbox.length, null));
    if (!chunk?.length) process.exit(0);
    chunks.push(Buffer.from(chunk));
  } while (chunks.at(-1)?.at(-1) !== 10);
  return parse(Buffer.concat(chunks).toString());
}

/** @param {number} fd @param {string} text */
function send(fd, text) {
  const bytes = Buffer.from(text);
  for (let sent = 0; sent < bytes.length; ) {
    try {
      sent += writeSync(fd, bytes, sent);
    } catch (error) {
      // A child that shares the pipe may have made it non-blocking.
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EAGAIN") throw error;
    }
  }
}

// Where the kernel also denies sockets, this still gives the better message.
function blockNetwork() {
  /** @returns {never} */
  function refuse() {
    throw new Error("handlers have no network; set `toolRunner.network` to allow it");
  }
  net.Socket.prototype.connect = net.Server.prototype.listen = refuse;
  dgram.Socket.prototype.bind = dgram.Socket.prototype.send = refuse;
  for (const [name, value] of Object.entries({ fetch: async () => refuse(), WebSocket: refuse })) {
    Object.defineProperty(globalThis, name, { value, configurable: true, writable: true });
  }
}

async function evaluate() {
  delete moduleCache[modulePath];
  const [address, { readFile }] = [`${pathToFileURL(modulePath)}?evaluation=${++evaluations}`, fs.promises];
  // Node's loader reads the file through its thread pool, which is a sixth of a call's cost.
  // This answers that one read directly, and passes on any other.
  const restore = () => Reflect.set(fs.promises, "readFile", readFile);
  Reflect.set(fs.promises, "readFile", async (/** @type {unknown[]} */ ...given) => {
    restore();
    return String(given[0]) === address ? fs.readFileSync(modulePath) : Reflect.apply(readFile, fs.promises, given);
  });
  const exported = await import(address).finally(restore);
  // A module that was compiled to CommonJS has its default export one level further down.
  const holders = [exported, exported.default, exported.default?.default];
  /** @param {string} name */
  const find = (name) => holders.find((holder) => holder?.[name])?.[name];
  current = { tools: find("tools"), handlers: find("handlers") ?? {}, checks: find("checks") ?? {} };
  touched = false;
}

/** Undoes what an earlier call did to the working directory and the environment. */
function restoreProcess() {
  if (process.cwd() !== atLoad.folder) process.chdir(atLoad.folder);
  for (const name of Object.keys(process.env)) if (!(name in atLoad.variables)) delete process.env[name];
  for (const [name, value] of Object.entries(atLoad.variables)) if (process.env[name] !== value) process.env[name] = value;
}

/** Timers, child processes and file work that would run on into another case's call. */
function pendingWork() {
  const kinds = process.getActiveResourcesInfo?.() ?? [];
  return kinds.filter((kind) => /^(Timeout|ProcessWrap|FSReq)/.test(kind)).length;
}

/** @param {Load} order @returns {Promise<Answer>} */
async function load({ module, network }) {
  modulePath = fs.realpathSync(module);
  if (!network) blockNetwork();
  await evaluate();
  heapAtLoad = process.memoryUsage().heapUsed;
  atLoad = { folder: process.cwd(), variables: { ...process.env } };
  const [handlers, checks] = [current.handlers, current.checks].map((group) =>
    Object.keys(group).filter((name) => typeof group[name] === "function"),
  );
  return { result: { tools: current.tools ?? null, handlers, checks } };
}

/** @param {Call} order @returns {Promise<Answer>} */
async function call({ group, name, args, context, fresh }) {
  if (fresh && touched) {
    restoreProcess();
    await evaluate();
  }
  touched = true;
  const handler = current[group][name];
  if (typeof handler !== "function") return { error: ["NotFound", `the tool \`${name}\` has no handler`] };

  const pendingBefore = pendingWork();
  /** @type {Answer} */
  let answer;
  try {
    answer = { result: await handler.call(current[group], args, context) };
  } catch (error) {
    answer = failure(error);
  }
  // A promise that the handler left to reject does so within this turn of the event loop.
  await new Promise((resolve) => setImmediate(resolve));
  const isBloated = evaluations % 16 === 0 && process.memoryUsage().heapUsed - heapAtLoad > MAX_HEAP_GROWTH;
  return { ...answer, spent: pendingWork() > pendingBefore || evaluations >= MAX_EVALUATIONS || isBloated };
}

/** @param {unknown} error @returns {Answer} */
function failure(error) {
  if (!(error instanceof Error)) return { error: ["Execution", typeof error === "string" ? error : inspect(error)] };
  const frames = (error.stack ?? "").split("\n").filter((line) => !/node:|\[eval/.test(line));
  send(1, `${frames.join("\n").replace(/\?evaluation=\d+/g, "")}\n`);
  return { error: ["Execution", error.message] };
}

/** @param {Answer} answer @returns {string} */
function encode(answer) {
  if (answer.error) answer.error[1] = Buffer.from(answer.error[1].slice(0, 4000)).toString();
  try {
    return stringify(answer);
  } catch (error) {
    const cause = error instanceof Error ? error.message.split("\n")[0] : "";
    return stringify({ error: ["InvalidResponse", `the result is not JSON: ${cause}`], spent: answer.spent });
  }
}

// With buffered output, a handler that prints without end would fill memory, and the end of one
// call's output could arrive after the mark that closes it.
for (const stream of [process.stdout, process.stderr]) Reflect.get(stream, "_handle")?.setBlocking?.(true);

process.on("uncaughtException", (error) => abort(error));
process.on("unhandledRejection", (error) => abort(error));
process.on("beforeExit", () => abort(NEVER_SETTLES));

for (;;) {
  const order = await nextOrder();
  /** @type {Answer} */
  const answer = await new Promise((resolve) => {
    abort = (error) => {
      resolve({ ...(error === NEVER_SETTLES ? NEVER_SETTLES : failure(error)), spent: true });
    };
    (order.do === "load" ? load(order) : call(order)).then(resolve, abort);
  });
  const line = `${encode(answer)}\n`;
  send(1, END_OF_CALL);
  if (socket) socket.write(line);
  else send(channel, line);
}
