// Renders the prompts that promptmgr's own Jinja would not render as promptfoo's Nunjucks does.
import fs from "node:fs";
import path from "node:path";
import process from "node:process";
import { asText, callFile, located, parsedJson, projectPackage } from "./scripts.mjs";

/**
 * @typedef {Record<string, any>} Vars
 * @typedef {{ text: string } | { file: string, part?: number } | { function: { file: string, name?: string } }} Source
 * @typedef {Source & { folder: string, provider: { id: string, label?: string }, config?: object }} Prompt
 */

/** A tag that only puts a value in, which needs no package. */
const PLAIN_TAG = /\{\{\s*([A-Za-z_]\w*(?:\.\w+)*)\s*(\|\s*dump\s*)?\}\}/g;
const TAG_START = /\{[{%#]/;

/** @param {string} template @param {Vars} vars @returns {string} */
export function render(template, vars) {
  /** @type {Vars} */
  const names = { env: process.env, ...vars };
  if (TAG_START.test(template.replace(PLAIN_TAG, ""))) {
    const nunjucks = new (projectPackage("nunjucks").Environment)(undefined, { autoescape: false });
    return nunjucks.addFilter("load", JSON.parse).renderString(template, names);
  }
  return template.replace(PLAIN_TAG, (_, /** @type {string} */ name, dumps) => {
    const value = name.split(".").reduce((holder, key) => holder?.[key], names);
    return String((dumps ? JSON.stringify(value) : value) ?? "");
  });
}

/** A copy of a value in which each string is replaced. @param {any} value @param {(text: string) => unknown} change @returns {any} */
export function mapStrings(value, change) {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, mapStrings(field, change)]));
}

/** A case's input as promptfoo's `vars`, in which one value may name another. @param {Vars} input @returns {Vars} */
export function varsOf(input) {
  const vars = { ...input };
  const textKeys = Object.keys(vars).filter((key) => typeof vars[key] === "string");
  for (const key of textKeys) vars[key] = vars[key].replace(/\n$/, "");
  for (let round = 0; round < 5; round++) {
    for (const key of textKeys) {
      /** @type {(tag: string, name: string) => string} */
      const filled = (tag, name) => (name !== key && Object.hasOwn(vars, name) ? String(vars[name]) : tag);
      vars[key] = vars[key].replace(/\{\{\s*(\w+)\s*\}\}/g, filled);
    }
  }
  return vars;
}

/** A text with a tag that is not closed is no template. @param {string} text @param {Vars} vars */
function renderUnlessBroken(text, vars) {
  return /\{%[^%]*$|\{\{[^}]*$|\{#[^#]*$/m.test(text) && !/\{%\s*endraw/.test(text) ? text : render(text, vars);
}

/** A value is a template too, unless it names what the case lacks. @param {unknown} value @param {Vars} vars */
function renderedValue(value, vars) {
  if (typeof value !== "string") return value;
  const names = [...value.matchAll(/\{\{\s*([A-Za-z_]\w*)/g)].map(([, name]) => name);
  return names.every((name) => name === "env" || name in vars) ? renderUnlessBroken(value, vars) : value;
}

/** @param {string} file */
function readText(file) {
  return fs.readFileSync(located(file), "utf8").replace(/^\uFEFF/, "").replaceAll("\r\n", "\n");
}

/** @param {string} file @returns {unknown} Undefined where it is neither JSON nor YAML before it is rendered. */
function readData(file) {
  if (file.endsWith(".json")) return parsedJson(readText(file));
  if (!/\.ya?ml$/.test(file)) return undefined;
  const yaml = projectPackage("js-yaml");
  try {
    return yaml.load(readText(file));
  } catch {
    return undefined;
  }
}

/** A value in which each `file://` is that file's data or text. @param {unknown} value @param {string} folder @returns {any} */
export function withFilesRead(value, folder) {
  return mapStrings(value, (text) => {
    if (!text.startsWith("file://")) return text;
    const file = path.resolve(located(folder), text.slice("file://".length));
    return readData(file) ?? readText(file);
  });
}

/** @param {Prompt} prompt @param {Vars} vars @returns {Promise<string>} */
async function templateOf(prompt, vars) {
  if ("text" in prompt) return prompt.text;
  if ("function" in prompt) {
    const given = await callFile(prompt.function, "", [{ vars, provider: prompt.provider, config: prompt.config ?? {} }]);
    if (Object.keys(given?.config ?? {}).length > 0) throw new Error("the prompt gives a `config`; move it to the suite's `params`");
    if (given === undefined || given === null) throw new Error("the prompt's function returns nothing");
    return asText(given.prompt ?? given);
  }
  if (prompt.part !== undefined) {
    const parts = readText(prompt.file).split(/^[^\S\n]*---[^\S\n]*$/m);
    const part = parts.map((text) => text.trim()).filter(Boolean)[prompt.part];
    if (part === undefined) throw new Error(`${prompt.file} has no prompt number ${prompt.part + 1}`);
    return part;
  }
  const data = readData(prompt.file);
  if (data === undefined) return readText(prompt.file);
  return JSON.stringify(withFilesRead(data, prompt.folder));
}

/** The prompt as one text, which is JSON for a conversation. @param {Prompt} prompt @param {Vars} vars @returns {Promise<string>} */
export async function promptText(prompt, vars) {
  const template = await templateOf(prompt, vars);
  const data = parsedJson(template);
  if (data !== undefined) return JSON.stringify(mapStrings(data, (text) => render(text, vars)), null, 2);
  const values = Object.entries(vars).map(([key, value]) => [key, renderedValue(value, vars)]);
  return renderUnlessBroken(template, Object.fromEntries(values));
}

/** A function for a suite's `promptPath`. @param {Prompt} prompt */
export function prompt(prompt) {
  return async (/** @type {Vars} */ input) => {
    const text = await promptText(prompt, varsOf(input));
    const data = text.trimStart().startsWith("- role:") ? projectPackage("js-yaml").load(text) : parsedJson(text);
    const isConversation = Array.isArray(data) && data.length > 0 && data.every((item) => item?.role);
    if (isConversation && data.every(({ role }) => role === "system" || role === "developer")) {
      throw new Error("the prompt has only system messages, and promptmgr would add the input");
    }
    return isConversation ? data : [{ role: "user", content: text }];
  };
}
