#!/usr/bin/env bash
# PostgreSQL and MinIO in .engines, from conda-forge, and their clients in the project's environment.
set -euo pipefail
cd "$(dirname "$0")/../../.."

for package in psycopg obstore paramiko; do
  if ! compgen -G ".venv/lib/*/site-packages/$package-*" >/dev/null; then
    .venv/bin/pip install --quiet --disable-pip-version-check --editable '.[postgres,cloud,sftp]'
  fi
done

if ! compgen -G ".venv/lib/*/site-packages/asyncssh-*" >/dev/null; then  # the tests' SFTP server
  .venv/bin/pip install --quiet --disable-pip-version-check 'asyncssh>=2.21,<3'
fi

if [ ! -x .engines/servers/bin/minio ]; then
  if ! command -v micromamba >/dev/null; then
    echo "PostgreSQL and MinIO are installed with micromamba, which is not on the PATH" >&2
    exit 1
  fi
  prefix="$PWD/.engines/servers"
  if [ "$(id -u)" = 0 ]; then  # PostgreSQL then runs as `nobody`, who may not be let into the checkout.
    prefix="$(mktemp -d)/servers"
    chmod 755 "$(dirname "$prefix")"
    mkdir -p .engines
    ln -sfn "$prefix" .engines/servers
  fi
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    "postgresql=${POSTGRES_VERSION:-18}" minio-server
fi
