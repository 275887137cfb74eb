#!/usr/bin/env bash
# Names the binary's cache after all that goes into it. A downloaded action has no commit to go by.
set -euo pipefail
cd "$GITHUB_ACTION_PATH"

sources=$(find Cargo.* src templates prompts evals tools prompt*.ts -type f | LC_ALL=C sort | git hash-object --stdin-paths)
# A binary that was linked on one runner image may not start on an older one.
hash=$(echo "$sources ${RUNNER_OS:-} ${RUNNER_ARCH:-} ${ImageOS:-}" | git hash-object --stdin)
{
  echo "hash=$hash"
  echo "kept=$RUNNER_TEMP/promptmgr-base"
} >>"$GITHUB_OUTPUT"
