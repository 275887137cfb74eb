// Calls promptfoo's custom providers as apps. Each gives `{output}`, and whatever else the provider returned.
import { spawnSync } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import { mapStrings, promptText, render, varsOf, withFilesRead } from "./prompts.mjs";
import { asText, callPython, exportOf, located, parsedJson, runInline } from "./scripts.mjs";

/**
 * @typedef {import("./prompts.mjs").Vars} Vars
 * @typedef {import("./scripts.mjs").Script} Script
 * @typedef {{ vars: Vars, prompt: { raw: string, label: string }, test: { vars: Vars } }} CallContext
 * @typedef {{ url: string, method: string, headers: Record<string, string>, query: Record<string, string>, body?: unknown, transform?: Script }} Request
 * @typedef {{ kind: "echo" } | { kind: "exec", words: string[] } | { kind: "script", file: string, name?: string } | { kind: "http" } & Request} Call
 * @typedef {Call & { config: Record<string, any> }} Provider
 */

/** @param {string[]} words @param {string} folder @param {string[]} args */
function runCommand([command, ...words], folder, args) {
  const done = spawnSync(command, [...words, ...args], { cwd: folder, encoding: "utf8", maxBuffer: 64 << 20 });
  if (done.error) throw new Error(`cannot run \`${command}\`: ${done.error.message}`);
  const [output, complaint] = [done.stdout, done.stderr].map((text) => stripVTControlCharacters(text).trim());
  if (done.status !== 0) throw new Error(`\`${command}\` ended with ${done.status ?? done.signal}: ${complaint}`);
  return complaint && !output ? { error: complaint } : { output };
}

/** @param {unknown} body @param {Vars} vars @returns {string} */
function bodyText(body, vars) {
  const written = typeof body === "string" ? (parsedJson(body) ?? body) : body;
  if (typeof written === "string") return render(written, vars);
  // A value that is itself a JSON object or list is sent as one, and not as a string.
  /** @param {string} text */
  const nested = (text) => (/^\s*[{[]/.test(text) ? (parsedJson(text) ?? text) : text);
  return JSON.stringify(mapStrings(written, (text) => nested(render(text, vars))));
}

/** @param {Request} request @param {Vars} vars */
async function send({ url, method, headers, query, body, transform }, vars) {
  const address = new URL(render(url, vars));
  for (const [name, value] of Object.entries(query)) address.searchParams.set(name, render(value, vars));
  const sentHeaders = new Headers(mapStrings(headers, (text) => render(text, vars)));
  const hasBody = body !== undefined && method !== "GET";
  if (hasBody && !sentHeaders.has("content-type")) {
    sentHeaders.set("content-type", typeof body === "string" ? "application/x-www-form-urlencoded" : "application/json");
  }
  const reply = await fetch(address, { method, headers: sentHeaders, body: hasBody ? bodyText(body, vars) : undefined });
  const text = await reply.text();
  if (!reply.ok) throw new Error(`the server answered with the status ${reply.status}: ${text.slice(0, 200)}`);
  const json = parsedJson(text) ?? null;
  if (!transform) return { output: json || text };
  const context = { response: { data: json ?? text, status: reply.status, headers: Object.fromEntries(reply.headers) } };
  let result = "code" in transform ? runInline(`return (${transform.code}\n)`, { json, text, context }) : await exportOf(transform);
  if (typeof result === "function") result = await result(json, text, context);
  return Object(result) === result && ("output" in result || "error" in result) ? result : { output: result };
}

/** A function for a suite's `app`. @param {Provider} provider @param {import("./prompts.mjs").Prompt} prompt */
export function app(provider, prompt) {
  // Only variables of the environment are filled in. Any other tag is the provider's own business.
  const config = mapStrings(provider.config, (text) => text.replace(/\{\{\s*env\.[^}]*\}\}/g, (tag) => render(tag, {})));
  const options = { ...prompt.provider, config: { ...config, basePath: located(prompt.folder) } };
  /** @type {{ callApi: (text: string, context: CallContext) => unknown } | undefined} */
  let instance;

  /** @param {string} text @param {CallContext} context @returns {Promise<any>} */
  async function call(text, context) {
    if (provider.kind === "echo") return { output: text };
    if (provider.kind === "http") return send({ ...provider, body: withFilesRead(provider.body, prompt.folder) }, { ...context.vars, prompt: text });
    if (provider.kind === "exec") return runCommand(provider.words, options.config.basePath, [text, asText(options), asText(context)]);
    if (provider.file.endsWith(".py")) {
      const args = [text, withFilesRead(options, prompt.folder), context];
      return callPython(provider, "call_api", args, config.pythonExecutable);
    }
    if (!instance) {
      const exported = await exportOf(provider);
      instance = exported.prototype?.callApi ? new exported(options) : { callApi: exported };
    }
    return instance?.callApi(text, context);
  }

  return async (/** @type {Vars} */ input) => {
    const vars = varsOf(input);
    const text = await promptText(prompt, vars);
    const response = await call(text, { vars, prompt: { raw: text, label: text }, test: { vars } });
    if (response?.error) throw new Error(asText(response.error));
    if (response?.output === undefined || response.output === null) throw new Error("the provider gave no `output`");
    return response;
  };
}

/** Stands for a prompt or a provider that could not be imported. @param {string} reason */
export function notImported(reason) {
  return () => {
    throw new Error(`not imported: ${reason}`);
  };
}
