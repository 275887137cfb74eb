// Evaluates a computed config. Its modules arrive on standard input with their types blanked out,
// and keep their own addresses, so that their other imports resolve. `computed.rs` is the other end.
import fs from "node:fs";
import { createRequire, register } from "node:module";
import path from "node:path";
import process from "node:process";
import { pathToFileURL } from "node:url";

/** @typedef {{ source: string, imports: Record<string, string> }} Module */

/** @type {[string, Record<string, Module>]} */
const [entry, byPath] = JSON.parse(fs.readFileSync(0, "utf8"));
/** @param {string} file */
const address = (file) => pathToFileURL(file).href;

/** @type {Record<string, Module>} */
const modules = {};
for (const [file, { source, imports }] of Object.entries(byPath)) {
  const targets = Object.entries(imports).map(([specifier, target]) => [specifier, address(target)]);
  modules[address(file)] = { source, imports: Object.fromEntries(targets) };
}

const hooks = `
  let modules;
  export const initialize = (data) => { modules = data; };
  export function resolve(specifier, context, next) {
    const url = modules[context.parentURL]?.imports[specifier] ?? specifier;
    return Object.hasOwn(modules, url) ? { url, shortCircuit: true } : next(specifier, context);
  }
  export const load = (url, context, next) =>
    modules[url] ? { format: "module", source: modules[url].source, shortCircuit: true } : next(url, context);`;
register(`data:text/javascript,${encodeURIComponent(hooks)}`, { data: modules });

// Configs that were written for a loader of CommonJS use these.
const commonJs = { exports: {} };
Object.assign(globalThis, {
  __filename: entry,
  __dirname: path.dirname(entry),
  require: createRequire(entry),
  module: commonJs,
});

async function evaluate() {
  const exported = await import(address(entry));
  const config = await (exported.default ?? exported.config ?? commonJs.exports);
  if (Object.keys(config).length === 0) throw new Error("it has no default export, or that is not an object");
  return JSON.stringify({ config });
}

/** @param {unknown} error */
function describe(error) {
  const place = error instanceof Error ? error.stack?.split(`${address(entry)}:`)[1] : undefined;
  const message = error instanceof Error ? error.message : String(error);
  return JSON.stringify({ failure: { message, line: place ? Number.parseInt(place, 10) : undefined } });
}

fs.writeSync(1, `\0promptmgr:config\0${await evaluate().catch(describe)}`);
process.exit(0);
