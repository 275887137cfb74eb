// Runs a tools module's handlers, or one function of any module, one order at a time. Orders and answers are
// lines of JSON on a channel of their own, so a handler may print. `worker.rs` is the other end.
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
 * @typedef {{ do: "load", module: string, network: boolean, export: string | null }} Load
 * @typedef {{ do: "call", group: "handlers" | "checks" | "export", name: string, args: unknown, context: unknown, fresh: boolean }} Call
 * @typedef {{ tools?: unknown, handlers: Record<string, unknown>, checks: Record<string, unknown> }} Exports
 * @typedef {{ result?: unknown, error?: [kind: string, message: string], cause?: string, spent?: boolean }} Answer
 * @typedef {{ vendor?: string, validate: (value: unknown) => { issues?: unknown }, jsonSchema?: { input: (options: object) => object } }} Standard
 * @typedef {{ "~standard"?: Standard, _zod?: unknown, safeParse?: unknown, toJsonSchema?: () => object }} LibrarySchema
 */

const END_OF_CALL = "\0promptmgr:end\0";

// A module is never freed, so a worker that has evaluated many asks to be replaced.
const MAX_EVALUATIONS = 5000;
const MAX_HEAP_GROWTH = 128 << 20;

// Far more than the other end keeps, since it takes secrets out before it cuts a message.
const MAX_ERROR_LENGTH = 100_000;

/** @type {Answer} */
const NEVER_SETTLES = { error: ["Timeout", "it waits for a promise that nothing will ever settle"] };

// Node's codes for TypeScript that it cannot run.
const TYPESCRIPT_FAULTS = ["ERR_UNKNOWN_FILE_EXTENSION", "ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX"];

// A long integer passes through `JSON.parse` and `JSON.stringify` as a string that starts with this mark.
const INTEGER_MARK = `integer-${Math.random().toString(36).slice(2)}:`;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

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
/** @type {{ owner: unknown, value: unknown }} The one name that the module was loaded for, and what it belongs to. */
let named = { owner: undefined, value: undefined };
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
  return parseExactly(Buffer.concat(chunks).toString());
}

/** Reads JSON, with a BigInt for each integer that a number would change. @param {string} text */
function parseExactly(text) {
  if (!/\d{16}/.test(text)) return parse(text);
  /** @param {string} token */
  const wouldChange = (token) =>
    /^-?\d{16,}$/.test(token) && (String(Number(token)) !== token || BigInt(Number(token)) !== BigInt(token));
  const marked = text.replace(STRING_OR_NUMBER, (token) => (wouldChange(token) ? `"${INTEGER_MARK}${token}"` : token));
  return parse(marked, (_, value) =>
    typeof value === "string" && value.startsWith(INTEGER_MARK) ? BigInt(value.slice(INTEGER_MARK.length)) : value,
  );
}

/** Writes JSON with every digit of a BigInt. The other end holds 64 bits, so a longer one is a string. @param {unknown} data */
function stringifyExactly(data) {
  try {
    return stringify(data);
  } catch {
    // A replacer is slow, so only data that needs one gets it. Any other fault is thrown again here.
    const marked = stringify(data, (_, value) => {
      if (typeof value !== "bigint") return value;
      return value >= -(2n ** 63n) && value < 2n ** 64n ? `${INTEGER_MARK}${value}` : String(value);
    });
    return marked.replace(new RegExp(`"${INTEGER_MARK}(-?\\d+)"`, "g"), "$1");
  }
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

/** Whether a value is an object of Zod or a similar library. @param {unknown} value @returns {value is LibrarySchema} */
function isLibrarySchema(value) {
  if (Object(value) !== value) return false;
  const schema = /** @type {LibrarySchema} */ (value);
  // What `z.toJSONSchema` gives is JSON Schema already, although it has a hidden `~standard`.
  if (Object.getPrototypeOf(schema) === Object.prototype) return Object.keys(schema).includes("~standard");
  return "~standard" in schema || typeof schema.safeParse === "function";
}

/** Asks a schema's own library for its JSON Schema. @param {LibrarySchema} schema @returns {object} */
function convert(schema) {
  const standard = schema["~standard"];
  if (standard?.jsonSchema) return standard.jsonSchema.input({ target: "draft-2020-12" });
  if (schema.toJsonSchema) return schema.toJsonSchema();
  if (schema._zod) {
    const zod = createRequire(modulePath)("zod/v4/core");
    // Before 4.2, the copy of Zod that `require` gives does not know the descriptions in the one that `import` gives.
    const metadata = { get: (/** @type {{ meta?: () => unknown }} */ part) => part.meta?.() ?? zod.globalRegistry.get(part) };
    return zod.toJSONSchema(schema, { io: "input", metadata });
  }
  const isZod = (standard?.vendor ?? "zod") === "zod";
  throw new Error(`${isZod ? "Zod 3" : standard?.vendor} does not write JSON Schema by itself`);
}

/** A copy of a schema in which each part that comes from a library is JSON Schema. @param {unknown} schema @returns {unknown} */
function asJsonSchema(schema) {
  if (isLibrarySchema(schema)) return { ...convert(schema), $schema: undefined };
  if (Array.isArray(schema)) return schema.map(asJsonSchema);
  if (typeof schema !== "object" || schema === null || "toJSON" in schema) return schema;
  return Object.fromEntries(Object.entries(schema).map(([key, part]) => [key, asJsonSchema(part)]));
}

/** Also takes a bare shape, such as `{ city: z.string() }`, which the MCP SDK teaches. @param {unknown} schema @returns {unknown} */
function inputAsJsonSchema(schema) {
  const fields = isLibrarySchema(schema) ? [] : Object.entries(schema ?? {});
  if (fields.length === 0 || !fields.every(([, field]) => isLibrarySchema(field))) return asJsonSchema(schema);
  const required = fields.filter(([, field]) => field["~standard"]?.validate(undefined).issues).map(([name]) => name);
  return { type: "object", properties: asJsonSchema(schema), required };
}

/** An item of `tools` as the other end reads it. @param {{ inputSchema?: unknown } | null} tool @returns {unknown} */
function declaration(tool) {
  if (!tool?.inputSchema) return tool;
  try {
    return { ...tool, inputSchema: inputAsJsonSchema(tool.inputSchema) };
  } catch (error) {
    return { ...tool, inputSchema: undefined, schemaFault: error instanceof Error ? error.message : String(error) };
  }
}

/** Imports a module once, for one of its names. @param {string} name @returns {Promise<Answer>} */
async function loadExport(name) {
  const exported = await import(pathToFileURL(modulePath).href);
  // A module that was compiled to CommonJS has its default export one level further down.
  const holders = [exported.default?.__esModule ? exported.default : exported, exported.default];
  for (const holder of holders) {
    named = { owner: undefined, value: holder };
    for (const part of name.split(".")) named = { owner: named.value, value: Object(named.value)[part] };
    if (named.value !== undefined) return { result: { isFunction: typeof named.value === "function" } };
  }
  const names = holders.flatMap((holder) => (typeof holder === "object" ? Object.keys(holder ?? {}) : []));
  return { result: { names: [...new Set(names)] } };
}

/** @param {unknown} input @param {unknown} context @returns {Promise<unknown>} */
async function evaluateExport(input, context) {
  const { owner, value } = named;
  if (typeof value !== "function") return value;
  // A second parameter with a default, as in `answer(question, topK = 3)`, is the function's own business.
  const result = await value.apply(owner, value.length >= 2 ? [input, context] : [input]);
  if (typeof result?.[Symbol.asyncIterator] !== "function" && typeof result?.next !== "function") return result;
  const pieces = [];
  for await (const piece of result) pieces.push(piece);
  // A function that streams its answer yields text, and nothing for an event without any.
  return pieces.every((piece) => typeof (piece ?? "") === "string") ? pieces.join("") : pieces;
}

/** @param {Load} order @returns {Promise<Answer>} */
async function load({ module, network, export: name }) {
  modulePath = fs.realpathSync(module);
  if (!network) blockNetwork();
  if (name) return loadExport(name);
  await evaluate();
  heapAtLoad = process.memoryUsage().heapUsed;
  atLoad = { folder: process.cwd(), variables: { ...process.env } };
  const [handlers, checks] = [current.handlers, current.checks].map((group) =>
    Object.keys(group).filter((name) => typeof group[name] === "function"),
  );
  const tools = Array.isArray(current.tools) ? current.tools.map(declaration) : (current.tools ?? null);
  return { result: { tools, handlers, checks } };
}

/** @param {Call} order @returns {Promise<Answer>} */
async function call({ group, name, args, context, fresh }) {
  if (group === "export") return evaluateExport(args, context).then((result) => ({ result }), failure);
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
  const cause = TYPESCRIPT_FAULTS.includes(Reflect.get(error, "code")) ? "UnsupportedTypeScript" : undefined;
  return { error: ["Execution", error.message], cause };
}

/** @param {Answer} answer @returns {string} */
function encode(answer) {
  if (answer.error) answer.error[1] = Buffer.from(answer.error[1].slice(0, MAX_ERROR_LENGTH)).toString();
  try {
    return stringifyExactly(answer);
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
