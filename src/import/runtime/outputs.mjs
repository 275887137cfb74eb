// Gives a sample's answer the shape that promptfoo gives its `output`, and applies the transforms.
import fs from "node:fs";
import { promptText, varsOf } from "./prompts.mjs";
import { asText, callFile, located, parsedJson, runInline } from "./scripts.mjs";

/**
 * @typedef {import("./scripts.mjs").Script} Script
 * @typedef {{ name: string, args: unknown }} ToolCall
 * @typedef {{ input: Record<string, any>, text: string | null, toolCalls: ToolCall[] | null, response?: any }} Sample
 * @typedef {{ vars: Record<string, any>, prompt?: string, test: object, providerResponse: any, metadata?: unknown }} Context
 * @typedef {object} Reading
 * @property {string[]} [responsePath] Where an app's response has the output.
 * @property {boolean} [parsesJson] The provider asks for a JSON Schema, so the output is parsed.
 * @property {string} [toolCallsOf] The API in whose shape the model's calls are the output.
 * @property {Script[]} [transforms] The provider's, the test's and the assertion's, in that order.
 * @property {import("./prompts.mjs").Prompt} [prompt] Given only to code that may read it.
 * @property {object} [test] The same for the test's description and metadata.
 */

/** @param {string} api @param {ToolCall[]} calls */
function inShapeOf(api, calls) {
  if (api === "gemini") return calls.map(({ name, args }) => ({ functionCall: { name, args } }));
  if (api === "anthropic") return calls.map(({ name, args }) => asText({ type: "tool_use", name, input: args })).join("\n\n");
  const functions = calls.map(({ name, args }) => ({ name, arguments: JSON.stringify(args) }));
  if (api === "openai-responses") return functions.map((call) => asText({ type: "function_call", ...call })).join("\n");
  return functions.map((call) => ({ type: "function", function: call }));
}

/** @param {Reading} reading @param {Sample} sample @returns {unknown} */
function untransformed({ responsePath, parsesJson, toolCallsOf }, { text, toolCalls, response }) {
  if (responsePath) return responsePath.reduce((holder, key) => holder?.[key], response);
  if (toolCallsOf && toolCalls?.length) return inShapeOf(toolCallsOf, toolCalls);
  return parsesJson ? (parsedJson(text ?? "") ?? text) : text;
}

/** @param {Script} script @param {unknown} output @param {Context} context */
export async function applyTransform(script, output, context) {
  const shown = { vars: context.vars, prompt: { raw: context.prompt, label: context.prompt }, metadata: context.metadata };
  const result =
    "code" in script
      ? await runInline(script.code.includes("\n") ? script.code : `return ${script.code}`, { output, context: shown })
      : await callFile(script, "get_transform", [output, shown]);
  if (result === undefined || result === null) throw new Error("the transform returns nothing");
  return result;
}

/** @param {Reading} reading @param {Sample} sample @returns {Promise<{ output: unknown, context: Context }>} */
export async function read(reading, sample) {
  const vars = varsOf(sample.input);
  let output = untransformed(reading, sample);
  const providerResponse = { ...(reading.responsePath?.join() === "output" ? sample.response : {}), output };
  const prompt = reading.prompt && (await promptText(reading.prompt, vars));
  const context = { vars, prompt, test: { ...reading.test, vars }, providerResponse, metadata: providerResponse.metadata };
  for (const script of reading.transforms ?? []) output = await applyTransform(script, output, context);
  return { output, context };
}

/** A function for a check's `transform`, which gives the output as text. @param {Reading} reading */
export function outputText(reading) {
  return async (/** @type {unknown} */ _, /** @type {Sample} */ sample) => asText((await read(reading, sample)).output);
}

/** Where the object that starts at `start` ends, or 0 if it never does. @param {string} text @param {number} start */
function endOfObject(text, start) {
  const tokens = /"(?:[^"\\]|\\.)*"|[{}]/g;
  tokens.lastIndex = start;
  for (let depth = 0, token; (token = tokens.exec(text)); ) {
    if (token[0] === "{") depth++;
    if (token[0] === "}" && --depth === 0) return tokens.lastIndex;
  }
  return 0;
}

/** The outermost JSON objects in a text. @param {string} text @returns {object[]} */
export function objectsIn(text) {
  const objects = [];
  for (let start = text.indexOf("{"); start >= 0; ) {
    const end = endOfObject(text, start);
    const object = end > 0 ? parsedJson(text.slice(start, end)) : undefined;
    if (object) objects.push(object);
    start = text.indexOf("{", object ? end : start + 1);
  }
  return objects;
}

/** A function for a check's `transform`, which gives the JSON objects in the output. @param {Reading} reading */
export function outputObjects(reading) {
  const textOf = outputText(reading);
  return async (/** @type {unknown} */ value, /** @type {Sample} */ sample) => objectsIn(await textOf(value, sample));
}

/** A tools module's exports, from a provider's list or from its JSON file. @param {any[] | string} source */
export function declaredTools(source) {
  const listed = typeof source === "string" ? JSON.parse(fs.readFileSync(located(source), "utf8").replace(/^\uFEFF/, "")) : source;
  const functions = [listed].flat().flatMap((tool) => tool.functionDeclarations ?? tool.function ?? tool);
  const tools = functions.map(({ name, description, parameters, input_schema, strict }) => {
    return { name, description, inputSchema: parameters ?? input_schema, strict: strict ?? false };
  });
  // The suite stops at the model's first calls, so these are never run.
  return { tools, handlers: Object.fromEntries(tools.map(({ name }) => [name, () => null])) };
}
