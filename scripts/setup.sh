#!/usr/bin/env bash
# Creates .venv with the tested versions, and installs graphgpt into it. PYTHON chooses the interpreter.
set -euo pipefail
cd "$(dirname "$0")/.."
"${PYTHON:-python3}" -m venv .venv
.venv/bin/pip install --quiet --requirement requirements.txt --editable .
