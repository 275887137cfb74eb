#!/usr/bin/env bash
# Builds the action's own source, unless the cache had the binary, and puts it on the PATH.
set -euo pipefail
root=$RUNNER_TEMP/promptmgr-install

if ! "$root/bin/promptmgr" --version 2>/dev/null; then
  cargo install --locked --force --path "$GITHUB_ACTION_PATH" --root "$root" --target-dir "$RUNNER_TEMP/promptmgr-build"
  echo "built=true" >>"$GITHUB_OUTPUT"
fi
echo "$root/bin" >>"$GITHUB_PATH"
