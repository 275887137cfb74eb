#!/usr/bin/env bash
# Runs the gate. Its exit code is an output, so that the results are published before the job fails.
set -euo pipefail
results=$(mktemp -d "$RUNNER_TEMP/promptmgr-results.XXXXXX")
errors=$(mktemp "$RUNNER_TEMP/promptmgr-errors.XXXXXX")
summary=$results/summary.md

# xargs knows quotes, and unlike a shell it runs nothing that it finds between them.
words=$(printf '%s' "$GATE_ARGS" | xargs printf '%s\n')
args=(ci --html "$results/report.html" --junit "$results/junit.xml")
while IFS= read -r word; do
  [ -z "$word" ] || args+=("$word")
done <<<"$words"

# The history and the base's first passes come from the cache, and go back to it.
mkdir -p "$KEPT"/{base,history} .promptmgr
[ -e .promptmgr/.gitignore ] || echo '*' >.promptmgr/.gitignore
cp -Rp "$KEPT"/{base,history} .promptmgr

# In a container job the checkout belongs to another user. It is the job's own, so git is told to trust it.
if [ -n "${GITHUB_WORKSPACE:-}" ]; then
  count=${GIT_CONFIG_COUNT:-0}
  for folder in "$GITHUB_WORKSPACE" "$GITHUB_WORKSPACE/*"; do
    export "GIT_CONFIG_KEY_$count=safe.directory" "GIT_CONFIG_VALUE_$count=$folder"
    count=$((count + 1))
  done
  export GIT_CONFIG_COUNT=$count
fi

code=0
GITHUB_STEP_SUMMARY=$summary promptmgr "${args[@]}" 2>"$errors" || code=$?
cat "$errors" >&2

rm -rf "$KEPT"
mkdir "$KEPT"
cp -Rp .promptmgr/{base,history} "$KEPT"

if [ "$HAS_NO_SECRETS" = true ] && grep -q 'has no key' "$errors"; then
  why="GitHub gives no secrets to a pull request from a fork or from Dependabot, so no model could be asked and nothing was tested."
  remedy="After reading the change, a maintainer can push it to a branch of this repository. Suites with recordings also run here with \`--replay\`."
  printf '## promptmgr: NOT RUN\n\n%s\n\n%s\n' "$why" "$remedy" >"$summary"
  echo "::error title=promptmgr was not run::$why $remedy"
elif [ ! -s "$summary" ]; then
  # Indented text is code in Markdown, whatever it holds.
  { printf '## promptmgr: COULD NOT RUN\n\n'; head -n 60 "$errors" | cut -b 1-800 | sed 's/^/    /'; } >"$summary"
fi
cat "$summary" >>"$GITHUB_STEP_SUMMARY"

{
  echo "exit-code=$code"
  echo "results=$results"
  [ -z "$(find "$KEPT" -type f)" ] || echo "has-kept=true"
} >>"$GITHUB_OUTPUT"
