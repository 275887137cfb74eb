name: promptmgr

on:
  pull_request:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      # SET THIS: the git URL that promptmgr is installed from.
      PROMPTMGR_SOURCE: ""
    steps:
      - uses: actions/checkout@v7
      - run: cargo install --locked --git "${PROMPTMGR_SOURCE:?set it in this workflow}" promptmgr
      - run: promptmgr ci --replay --baseline evals/customer-email/baseline.json
