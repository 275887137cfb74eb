# Fails when a provider's model has got worse under an unchanged prompt.
# Commit what `promptmgr baseline save` writes, and save it again when you accept a change.
name: promptmgr drift

on:
  schedule:
    - cron: "23 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # SET THIS to the git URL that promptmgr comes from.
  PROMPTMGR_SOURCE: ""

jobs:
  drift:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - name: Fetch promptmgr
        run: git clone --depth 1 "${PROMPTMGR_SOURCE:?set it at the top of this workflow}" .promptmgr/action
      - uses: ./.promptmgr/action
        with:
          name: drift
          args: --baseline baselines --fail-on drift
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
