name: promptmgr
description: Fail a change that makes a prompt worse, and show why on the pull request

inputs:
  args:
    description: Flags for `promptmgr ci`. Quote a value that has spaces.
    default: ""
  working-directory:
    description: The folder that holds the config
    default: "."
  name:
    description: Tells this gate's comment, cache and artifact from another's in the same repository
    default: promptmgr
  comment:
    description: Whether to keep a comment on the pull request, which needs `pull-requests` to be `write`
    default: "true"
  token:
    description: The token that writes the comment
    default: ${{ github.token }}
  install-only:
    description: Only put `promptmgr` on the PATH
    default: "false"

outputs:
  exit-code:
    description: 0 passed, 1 regressed, 2 could not run, 3 inconclusive
    value: ${{ steps.gate.outputs.exit-code }}
  results:
    description: The folder with `summary.md`, `report.html` and `junit.xml`
    value: ${{ steps.gate.outputs.results }}

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action/identify.sh"

    - id: binary
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/promptmgr-install
        key: promptmgr-binary-${{ steps.source.outputs.hash }}

    - id: install
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        SOURCES: ${{ steps.source.outputs.sources }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/install.sh"

    # Saved at once, since a cache's own last step is skipped when the gate fails the job.
    - if: steps.install.outputs.built == 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/promptmgr-install
        key: ${{ steps.binary.outputs.cache-primary-key }}

    - id: base
      if: inputs.install-only != 'true'
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.source.outputs.kept }}
        key: promptmgr-base-${{ inputs.name }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: promptmgr-base-${{ inputs.name }}-

    - id: gate
      if: inputs.install-only != 'true'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GATE_ARGS: ${{ inputs.args }}
        KEPT: ${{ steps.source.outputs.kept }}
        HAS_NO_SECRETS: ${{ github.actor == 'dependabot[bot]' || (github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository) }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/gate.sh"

    - if: steps.gate.outputs.has-kept == 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.source.outputs.kept }}
        key: ${{ steps.base.outputs.cache-primary-key }}

    - id: upload
      if: inputs.install-only != 'true'
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.name }}-${{ github.run_attempt }}
        path: ${{ steps.gate.outputs.results }}

    - if: inputs.install-only != 'true' && inputs.comment == 'true' && github.event.pull_request
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        GATE_NAME: ${{ inputs.name }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        RESULTS: ${{ steps.gate.outputs.results }}
        ARTIFACT_URL: ${{ steps.upload.outputs.artifact-url }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/comment.sh"

    - if: inputs.install-only != 'true'
      shell: bash
      env:
        EXIT_CODE: ${{ steps.gate.outputs.exit-code }}
      run: exit "${EXIT_CODE:-2}"
