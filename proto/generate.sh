#!/usr/bin/env bash
# Rewrite the committed stubs from the .proto files. `make stubs` runs this.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
python -P -m grpc_tools.protoc -Ifedsiege/proto=proto proto/*.proto \
  --python_out="$scratch" --grpc_python_out="$scratch" \
  --mypy_out="quiet:$scratch" --mypy_grpc_out="quiet:$scratch"
for stub in "$scratch"/fedsiege/proto/*; do
  # Relative imports, or editors see each message as two types.
  sed 's/^from fedsiege.proto import/from . import/' "$stub" >"proto/$(basename "$stub")"
done
