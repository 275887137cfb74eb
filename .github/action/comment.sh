#!/usr/bin/env bash
# Keeps one comment on the pull request up to date. Failing to is no reason to fail the job.
set -euo pipefail
export MARK="<!-- promptmgr: $GATE_NAME -->"
issues=repos/$GITHUB_REPOSITORY/issues
body=$(mktemp "$RUNNER_TEMP/promptmgr-comment.XXXXXX")

{
  echo "$MARK"
  cat "$RESULTS/summary.md"
  [ -z "$ARTIFACT_URL" ] || printf '\n[The report, with the conversations side by side](%s)\n' "$ARTIFACT_URL"
} >"$body"

publish() {
  local ids
  ids=$(gh api --paginate "$issues/$PULL_REQUEST/comments" --jq '.[] | select(.body | startswith(env.MARK)) | .id') || return
  if [ -n "$ids" ]; then
    gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field "body=@$body"
  else
    gh api --silent --method POST "$issues/$PULL_REQUEST/comments" --field "body=@$body"
  fi
}

publish || echo "::warning title=promptmgr left no comment::The token needs \`pull-requests: write\`, which a fork's never has. The results are in the job's summary."
