#!/usr/bin/env bash
# Puts the binary on the PATH: the cache's, else that of the release which has these very sources, else a new build.
set -euo pipefail
root=$RUNNER_TEMP/promptmgr-install

starts() { "$root/bin/promptmgr" --version 2>/dev/null; }

# Prints the address of the repository that the action came from, whether GitHub fetched it or a step cloned it.
repository() {
  if [ -n "${ACTION_REPOSITORY:-}" ]; then
    echo "$GITHUB_SERVER_URL/$ACTION_REPOSITORY"
  elif [ -d "$GITHUB_ACTION_PATH/.git" ]; then
    git -C "$GITHUB_ACTION_PATH" remote get-url origin | sed -n '/^https:/{s/\.git$//;p;}'
  fi
}

# Fails where there is no such release, and ends the job where its archive is not the one that was published.
take_release() {
  local version archive downloads address expected actual
  version=$(sed -n 's/^version = "\(.*\)".*/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml" | head -n 1)
  case "${RUNNER_OS:-}-${RUNNER_ARCH:-}" in
    Linux-X64) archive=promptmgr-x86_64-unknown-linux-gnu.tar.gz ;;
    Linux-ARM64) archive=promptmgr-aarch64-unknown-linux-gnu.tar.gz ;;
    macOS-ARM64) archive=promptmgr-aarch64-apple-darwin.tar.gz ;;
    Windows-X64) archive=promptmgr-x86_64-pc-windows-msvc.tar.gz ;;
    *) return 1 ;;
  esac
  address=$(repository) && [ -n "$address" ] || return 1
  downloads=$(mktemp -d "$RUNNER_TEMP/promptmgr-release.XXXXXX")
  download() { curl --fail --silent --location --retry 2 --output "$downloads/$1" "$address/releases/download/v$version/$1"; }

  # Commits after a release still have its version, and must not be run with its binary.
  download SOURCES && [ "$(cat "$downloads/SOURCES")" = "$SOURCES" ] || return 1
  download SHA256SUMS && download "$archive" || return 1
  expected=$(awk -v name="$archive" '$2 == name { print $1 }' "$downloads/SHA256SUMS")
  actual=$(openssl dgst -sha256 -r <"$downloads/$archive" | cut -d ' ' -f 1)
  if [ -z "$expected" ] || [ "$actual" != "$expected" ]; then
    echo "::error title=promptmgr was not installed::$archive of v$version does not match its checksum."
    exit 2
  fi
  mkdir -p "$root/bin" && tar -xzf - -C "$root/bin" <"$downloads/$archive" && starts
}

if ! starts && ! take_release; then
  cargo install --locked --force --path "$GITHUB_ACTION_PATH" --root "$root" --target-dir "$RUNNER_TEMP/promptmgr-build"
  echo "built=true" >>"$GITHUB_OUTPUT"
fi
echo "$root/bin" >>"$GITHUB_PATH"
