// Packs the npm packages: one for each binary that is given, and `promptmgr`, which starts whichever npm installs.
//
//   node packaging/npm/build.mjs FOLDER BINARY                      a binary of this platform
//   node packaging/npm/build.mjs FOLDER linux-x64=BINARY darwin-arm64=BINARY ...

import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("../..", import.meta.url));

/**
 * A text of the `[package]` table, which comes first in Cargo.toml.
 * @param {string} key
 * @returns {string | undefined}
 */
function fromCargo(key) {
  return readFileSync(join(root, "Cargo.toml"), "utf8").match(new RegExp(`^${key} = "(.*)"`, "m"))?.[1];
}

const shared = { version: fromCargo("version"), description: fromCargo("description"), license: fromCargo("license") };

/**
 * @param {string} destination The folder for the archive.
 * @param {Record<string, unknown>} manifest
 * @param {Record<string, string>} files From a name in the package, to the file that it is a copy of.
 * @param {string} executable The name of the one that is run.
 * @returns {void}
 */
function pack(destination, manifest, files, executable) {
  const folder = mkdtempSync(join(tmpdir(), "promptmgr-npm-"));
  try {
    for (const [name, source] of Object.entries({ ...files, LICENSE: join(root, "LICENSE") })) {
      copyFileSync(source, join(folder, name));
    }
    chmodSync(join(folder, executable), 0o755);
    writeFileSync(join(folder, "package.json"), JSON.stringify({ ...manifest, ...shared }, null, 2));
    execFileSync("npm", ["pack", "--loglevel=warn", "--pack-destination", destination], { cwd: folder, stdio: "inherit" });
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const [folder, ...binaries] = process.argv.slice(2);
if (binaries.length === 0) {
  console.error("usage: node packaging/npm/build.mjs FOLDER [PLATFORM=]BINARY...");
  process.exit(2);
}
const destination = resolve(folder);
mkdirSync(destination, { recursive: true });

/** @type {Record<string, string | undefined>} */
const optionalDependencies = {};
for (const argument of binaries) {
  const [, os = process.platform, cpu = process.arch, binary] = argument.match(/^(?:(\w+)-(\w+)=)?(.*)$/s) ?? [];
  const name = `promptmgr-${os}-${cpu}`;
  const fileName = os === "win32" ? "promptmgr.exe" : "promptmgr";
  const libc = os === "linux" ? ["glibc"] : undefined;
  // Yarn cannot run a file from inside an archive.
  pack(destination, { name, os: [os], cpu: [cpu], libc, preferUnplugged: true }, { [fileName]: binary }, fileName);
  optionalDependencies[name] = shared.version;
}
pack(
  destination,
  {
    name: "promptmgr",
    bin: { promptmgr: "promptmgr.mjs" },
    types: "promptmgr.d.ts",
    engines: { node: ">=20" },
    optionalDependencies,
  },
  {
    "promptmgr.mjs": join(root, "packaging/npm/promptmgr.mjs"),
    "promptmgr.d.ts": join(root, "promptmgr.d.ts"),
    "README.md": join(root, "README.md"),
  },
  "promptmgr.mjs",
);
