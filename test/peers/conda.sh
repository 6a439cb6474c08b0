#!/bin/sh
# Installs talosctl, crane, cosign and actionlint from conda-forge into _out/peers/conda.
set -eu
top=$(cd "$(dirname "$0")/../.." && pwd)
out=$top/_out
packages="talosctl=1.12.6 crane=0.21.6 cosign=3.0.4 actionlint=1.7.12"

[ "$(cat "$out/peers/conda/packages" 2>/dev/null)" = "$packages" ] && exit 0
"$top/build/require" micromamba
rm -rf "$out/peers/conda"
# shellcheck disable=SC2086 # one argument for each package
micromamba create --yes --quiet --prefix "$out/peers/conda" --override-channels --channel conda-forge $packages
echo "$packages" >"$out/peers/conda/packages"
