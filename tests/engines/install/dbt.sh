#!/usr/bin/env bash
# dbt in an environment of its own. Later releases download a binary from elsewhere as they install.
set -euo pipefail
cd "$(dirname "$0")/../../.."

if [ ! -x .engines/dbt/bin/dbt ]; then
  .venv/bin/python -m venv .engines/dbt
  .engines/dbt/bin/pip install --quiet --disable-pip-version-check --no-compile \
    'dbt-core>=1.11,<1.12' 'dbt-duckdb>=1.11,<2' 'duckdb>=2.0.1,<2.1'
fi
