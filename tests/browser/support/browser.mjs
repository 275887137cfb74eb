// Needs a built binary, and Chromium or Chrome on the PATH.
import fs from "node:fs";
import path from "node:path";

import { chromium } from "playwright-core";

export const binary = path.resolve(
  process.env.PROMPTMGR ?? path.join(process.env.CARGO_TARGET_DIR ?? "target", "debug/promptmgr"),
);

export function launch() {
  const onPath = (name) => process.env.PATH.split(path.delimiter).map((place) => path.join(place, name));
  return chromium.launch({
    executablePath: ["google-chrome", "chromium"].flatMap(onPath).find(fs.existsSync),
    // Chromium's sandbox does not start as root.
    chromiumSandbox: process.getuid() !== 0,
  });
}
