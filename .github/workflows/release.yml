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
      - name: Check that the tag is the crate's version
        run: grep -q "^version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      # Linking against an older glibc than the runner's gives a binary that starts on more systems.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          rust-toolchain: stable
          args: --release --out dist
      - name: Take the binary out of the wheel
        run: |
          python -m zipfile -e dist/*.whl wheel
          mkdir binary
          cp wheel/*.data/scripts/promptmgr* LICENSE README.md binary
          chmod +x binary/promptmgr*
      - name: Run the example in an empty folder
        run: bash .ci/try-installed binary/promptmgr
      - name: Pack
        env:
          TARGET: ${{ matrix.target }}
        run: tar -czf "dist/promptmgr-$TARGET.tar.gz" -C binary .
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
      # PyPI trusts this workflow by its identity, and needs no token.
      id-token: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - name: Pack for npm
        run: |
          for archive in dist/*.tar.gz; do
            mkdir "${archive%.tar.gz}"
            tar -xzf "$archive" -C "${archive%.tar.gz}"
          done
          node packaging/npm/build.mjs dist/npm \
            linux-x64=dist/promptmgr-x86_64-unknown-linux-gnu/promptmgr \
            linux-arm64=dist/promptmgr-aarch64-unknown-linux-gnu/promptmgr \
            darwin-arm64=dist/promptmgr-aarch64-apple-darwin/promptmgr \
            win32-x64=dist/promptmgr-x86_64-pc-windows-msvc/promptmgr.exe
      - name: Publish on GitHub
        env:
          GH_TOKEN: ${{ github.token }}
        working-directory: dist
        run: |
          bash ../.github/action/sources.sh >SOURCES
          sha256sum promptmgr-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes promptmgr-*.tar.gz SHA256SUMS SOURCES
          mkdir wheels
          mv ./*.whl wheels
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: dist/wheels
      # The binaries go first, so that nobody gets the launcher without one.
      - name: Publish on npm
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          for package in ./dist/npm/promptmgr-[a-z]*.tgz ./dist/npm/promptmgr-[0-9]*.tgz; do
            npm publish "$package"
          done
