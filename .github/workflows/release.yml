name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      # Linking against an older glibc than the runner's gives a binary that starts on more systems.
      - if: runner.os == 'Linux'
        run: >-
          docker run --rm --user "$(id -u):$(id -g)" --volume "$PWD:/source" --workdir /source rust:1-bookworm
          cargo install --locked --path . --root dist
      - if: runner.os != 'Linux'
        run: |
          rustup update stable --no-self-update
          cargo install --locked --path . --root dist
      - name: Run the example in an empty folder
        run: bash .ci/try-installed dist/bin/promptmgr
      - name: Pack
        env:
          TARGET: ${{ matrix.target }}
        run: |
          cp LICENSE README.md dist/bin
          tar -czf "promptmgr-$TARGET.tar.gz" -C dist/bin .
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: promptmgr-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum promptmgr-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes promptmgr-*.tar.gz SHA256SUMS
