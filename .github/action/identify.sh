#!/usr/bin/env bash
# Names the binary's cache after all that goes into it.
set -euo pipefail

sources=$(bash "$GITHUB_ACTION_PATH/.github/action/sources.sh")
# A binary that was linked on one runner image may not start on an older one.
hash=$(echo "$sources ${RUNNER_OS:-} ${RUNNER_ARCH:-} ${ImageOS:-}" | git hash-object --stdin)
{
  echo "sources=$sources"
  echo "hash=$hash"
  echo "kept=$RUNNER_TEMP/promptmgr-base"
} >>"$GITHUB_OUTPUT"
