// Notes each changed file that a Node process of the base reads from the work tree. `watch.rs` writes
// this file, beside a list of the work tree, the base's copy and the changed files.
const childProcess = require("node:child_process");
const fs = require("node:fs");
const modules = require("node:module");
const path = require("node:path");
const { fileURLToPath } = require("node:url");

const notes = process.env.PROMPTMGR_REACHED;
const [workTree = "", copy = "", ...changedPaths] = fs.readFileSync(path.join(__dirname, "paths"), "utf8").split("\0");
const changed = new Set(changedPaths);
/** @type {Set<string>} */
const noted = new Set();
const { appendFileSync, existsSync, statSync } = fs;
const realpath = fs.realpathSync.native;

/** Git names a changed submodule, and not its files. @param {string} real */
function isChanged(real) {
  for (let part = real; part.length > workTree.length; part = path.dirname(part)) {
    if (changed.has(part)) return part === real || existsSync(real);
  }
  return false;
}

/** @param {unknown} file */
function note(file) {
  const isAddress = file instanceof URL && file.protocol === "file:";
  const name = isAddress ? fileURLToPath(file) : Buffer.isBuffer(file) ? file.toString() : file;
  if (!notes || typeof name !== "string") return;
  const exists = existsSync(name);
  const real = exists ? realpath(name) : path.resolve(name);
  if (real.startsWith(copy + path.sep) || noted.has(real) || !isChanged(real)) return;
  if (exists && statSync(real).isDirectory()) return;
  noted.add(real);
  appendFileSync(notes, `${real}\0`);
}

/** @param {unknown[]} given */
function noteUnlessWritten([file, flags]) {
  const isOnlyWritten = typeof flags === "number" ? flags & fs.constants.O_WRONLY : /^[wa][^+]*$/.test(String(flags));
  if (!isOnlyWritten) note(file);
}

/** Another kind of program has no hook, so the files that it is handed count as read. @param {unknown[]} given */
function noteCommand(given) {
  for (const word of given.slice(0, 2).flat()) {
    if (typeof word !== "string") continue;
    for (const part of [word, ...word.split(/[\s"']+/, 100)]) note(part);
  }
}

/** @param {object} holder @param {string[]} names @param {(given: unknown[]) => void} observe */
function watch(holder, names, observe) {
  for (const name of names) {
    /** @type {ProxyHandler<Function>} */
    const handler = {
      apply(original, self, given) {
        observe(given);
        return Reflect.apply(original, self, given);
      },
    };
    Reflect.set(holder, name, new Proxy(Reflect.get(holder, name), handler));
  }
}

watch(fs, ["readFile", "readFileSync", "copyFile", "copyFileSync"], ([file]) => note(file));
watch(fs.promises, ["readFile", "copyFile"], ([file]) => note(file));
watch(fs, ["open", "openSync"], noteUnlessWritten);
watch(fs.promises, ["open"], noteUnlessWritten);
watch(childProcess, ["spawn", "spawnSync", "exec", "execSync", "execFile", "execFileSync"], noteCommand);
modules.syncBuiltinESMExports();

// Node 20 loads modules through the functions above. Later versions need not, and have this instead.
Reflect.get(modules, "registerHooks")?.({
  /** @param {string} specifier @param {unknown} context @param {(...given: unknown[]) => { url: string }} next */
  resolve(specifier, context, next) {
    const resolved = next(specifier, context);
    if (resolved.url.startsWith("file:")) note(new URL(resolved.url));
    return resolved;
  },
});
