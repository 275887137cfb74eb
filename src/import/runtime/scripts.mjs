// Runs the JavaScript and Python of a promptfoo config, with the arguments that it was written for.
import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import path from "node:path";
import process from "node:process";
import { fileURLToPath, pathToFileURL } from "node:url";

/** @typedef {{ code: string } | { file: string, name?: string }} Script */

const here = path.dirname(fileURLToPath(import.meta.url));

/** A script or a package that cannot be loaded. It says nothing about an answer, so it never counts as a failed assertion. */
export class SetupError extends Error {}

/** Paths start at the folder of `code.mjs`. @param {string} file */
export function located(file) {
  return path.resolve(here, "..", file);
}

/** A package of the project's own. @param {string} name @returns {any} */
export function projectPackage(name) {
  try {
    return createRequire(import.meta.url)(name);
  } catch (cause) {
    const [bareName] = name.split("/");
    throw new SetupError(`this needs the package \`${bareName}\`; run \`npm install --save-dev ${bareName}\``, { cause });
  }
}

/** The named export of a module, or its default one. @param {{ file: string, name?: string }} script @returns {Promise<any>} */
export async function exportOf({ file, name }) {
  const address = pathToFileURL(located(file)).href;
  const isTypeScript = /\.[cm]?ts$/.test(file);
  const loading = isTypeScript ? projectPackage("tsx/esm/api").tsImport(address, import.meta.url) : import(address);
  const module = await loading.catch((/** @type {Error} */ cause) => {
    throw new SetupError(`${file} does not load: ${cause.message}`, { cause });
  });
  // A module that was compiled to CommonJS has its default export one level further down.
  const main = module.default?.default ?? module.default;
  const found = name ? (module[name] ?? module.default?.[name] ?? main?.[name]) : main;
  if (typeof found !== "function") throw new SetupError(`${file} exports no function ${name ? `\`${name}\`` : "by default"}`);
  return found;
}

/** @param {Script} script @param {string} usualName @param {unknown[]} args @param {string} [interpreter] @returns {any} */
export function callPython(script, usualName, args, interpreter) {
  const python = interpreter || process.env.PROMPTFOO_PYTHON || "python3";
  const target = "code" in script ? script : { file: located(script.file), name: script.name ?? usualName };
  const done = spawnSync(python, ["-B", path.join(here, "call.py")], {
    input: JSON.stringify({ ...target, args }),
    stdio: ["pipe", "pipe", "inherit"],
    encoding: "utf8",
    maxBuffer: 64 << 20,
  });
  if (done.error) throw new SetupError(`cannot run \`${python}\`: ${done.error.message}`);
  if (!done.stdout) throw new Error(`\`${python}\` ended without an answer`);
  const answer = JSON.parse(done.stdout);
  if (answer.error) throw new Error(answer.error);
  return answer.result;
}

/** Calls a function in a file of either language. @param {{ file: string, name?: string }} script @param {string} usualPythonName @param {unknown[]} args */
export async function callFile(script, usualPythonName, args) {
  if (script.file.endsWith(".py")) return callPython(script, usualPythonName, args);
  return (await exportOf(script))(...args);
}

/** Runs the body of a function, whose parameters are the keys of `values`. @param {string} body @param {Record<string, unknown>} values @returns {any} */
export function runInline(body, values) {
  // Inline code has no `require`, and promptfoo's users reach it through `process.mainModule`.
  const mainModule = { require: createRequire(path.join(process.cwd(), "inline.js")) };
  const ownProcess = new Proxy(process, { get: (real, key) => (key === "mainModule" ? mainModule : Reflect.get(real, key)) });
  return new Function(...Object.keys(values), "process", body)(...Object.values(values), ownProcess);
}

/** @param {string} text @returns {any} The value, or undefined where the text is not JSON. */
export function parsedJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** @param {unknown} value @returns {string} */
export function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}
