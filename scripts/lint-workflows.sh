#!/bin/sh
# Checks the GitHub workflows with actionlint. As with the tests, only CI fails for lack of the tool.
set -eu
cd "$(dirname "$0")/.."
if command -v actionlint >/dev/null || [ "${CI:-}" = true ]; then
  exec actionlint .github/workflows/*.yml
fi
echo "The workflows were not checked: actionlint, from conda-forge, is not installed."
