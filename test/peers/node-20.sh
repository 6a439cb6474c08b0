#!/bin/sh
# Installs the oldest Node that the CLI supports, with its npm, from conda-forge into _out/peers/node-20.
set -eu
top=$(cd "$(dirname "$0")/../.." && pwd)
[ -x "$top/_out/peers/node-20/bin/npm" ] && exit 0
"$top/build/require" micromamba
micromamba create --yes --quiet --prefix "$top/_out/peers/node-20" --override-channels --channel conda-forge nodejs=20
