# Gates suites that are too large for one machine: shards make the first pass, and one job confirms it.
# Commit what `promptmgr baseline save` writes, so that the last job has no pass of the base to make.
name: promptmgr shards

on:
  pull_request:
  merge_group:

permissions:
  contents: read
  pull-requests: write

env:
  # SET THIS to the git URL that promptmgr comes from.
  PROMPTMGR_SOURCE: ""

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
      - name: Fetch promptmgr
        run: git clone --depth 1 "${PROMPTMGR_SOURCE:?set it at the top of this workflow}" .promptmgr/action
      - uses: ./.promptmgr/action
        with:
          install-only: true
      - run: promptmgr run --shard ${{ matrix.shard }}/${{ strategy.job-total }} --out "$RUNNER_TEMP/shard/"
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shard
          overwrite: true

  gate:
    needs: shard
    # A skipped job would count as passed. This way `merge` fails, and names the missing shard.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - name: Fetch promptmgr
        run: git clone --depth 1 "${PROMPTMGR_SOURCE:?set it at the top of this workflow}" .promptmgr/action
      - uses: ./.promptmgr/action
        with:
          install-only: true
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: ${{ runner.temp }}/shards
      - run: promptmgr merge "$RUNNER_TEMP"/shards/* --out .promptmgr/merged
      - uses: ./.promptmgr/action
        with:
          args: --baseline baselines --candidate .promptmgr/merged
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
