#!/bin/sh
# Debian's netplan and cloud-init, unpacked into _out/peers/netplan/ and never installed: their services would
# configure this machine's network. Run them only in private namespaces (test/peers/network-peers.ts).
set -eu

target=$(cd "$(dirname "$0")/../.." && pwd)/_out/peers/netplan
DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends \
  libglib2.0-0 libuuid1 libyaml-0-2 python3 python3-yaml python3-requests python3-configobj
[ -e "$target/complete" ] && exit 0

download=$(mktemp -d)
trap 'rm -rf "$download"' EXIT
chmod 777 "$download"
(cd "$download" && apt-get download netplan.io libnetplan0 cloud-init)
mkdir -p "$target"
for package in "$download"/*.deb; do dpkg-deb --extract "$package" "$target"; done
touch "$target/complete"
