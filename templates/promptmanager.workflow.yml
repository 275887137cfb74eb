# Fails a change that makes a prompt worse. Suites that the change cannot affect are not run.
name: promptmgr

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

# A newer push makes the calls of an older one a waste.
concurrency:
  group: promptmgr-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

env:
  # SET THIS to the git URL that promptmgr comes from.
  PROMPTMGR_SOURCE: ""

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          # The base is read from the history.
          fetch-depth: 0
      # If your tools import packages, install them here, as with `npm ci`.
      - name: Fetch promptmgr
        run: git clone --depth 1 "${PROMPTMGR_SOURCE:?set it at the top of this workflow}" .promptmgr/action
      - uses: ./.promptmgr/action
        with:
          # The example runs from its recordings. Remove this to ask your provider.
          args: --replay
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
