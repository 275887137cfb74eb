#!/usr/bin/env node
// Starts the binary from the package that npm chose for this platform.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";

/** The exit code of a command that could not run. */
const COULD_NOT_RUN = 2;

/**
 * @param {string} message
 * @param {string} hint
 * @returns {never}
 */
function fail(message, hint) {
  console.error(`error: ${message}\n  hint: ${hint}`);
  process.exit(COULD_NOT_RUN);
}

/** @returns {string} */
function findBinary() {
  const packageName = `promptmgr-${process.platform}-${process.arch}`;
  const fileName = process.platform === "win32" ? "promptmgr.exe" : "promptmgr";
  try {
    return createRequire(import.meta.url).resolve(`${packageName}/${fileName}`);
  } catch {
    return fail(
      `the package \`${packageName}\`, which holds the binary for this platform, is not installed`,
      "install again without `--omit=optional`, or build promptmgr from its source",
    );
  }
}

const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`the binary did not start: ${error.message}`, "build promptmgr from its source"));
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));

// The binary saves what was paid for when it is interrupted, so this process has to outlive it.
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
  process.on(signal, () => {
    // On Windows the console tells the binary itself, and any signal from here would end it at once.
    if (process.platform !== "win32") child.kill(signal);
  });
}
