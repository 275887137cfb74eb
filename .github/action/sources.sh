#!/usr/bin/env bash
# Prints a hash of all that goes into the binary. A downloaded action has no commit to go by.
set -euo pipefail
cd "$(dirname "$0")/../.."

find Cargo.* src templates prompts evals tools prompt*.ts -type f | LC_ALL=C sort | git hash-object --stdin-paths | git hash-object --stdin
