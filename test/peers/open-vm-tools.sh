#!/bin/sh
# Unpacks Debian's open-vm-tools into _out/peers/open-vm-tools. It is not installed, as its daemon must never meet
# this machine's own hypervisor: the tests start it in private namespaces, under the stand-in host.
# gcab makes the cabinets of customization packages.
set -eu
target=$(cd "$(dirname "$0")/../.." && pwd)/_out/peers/open-vm-tools

DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends \
  gcab iproute2 libglib2.0-0 libmspack0 libtirpc3 libxmlsec1-openssl libssl3 mount util-linux

[ -x "$target/usr/bin/vmtoolsd" ] && exit 0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 777 "$work" # apt downloads as an unprivileged user
(cd "$work" && apt-get download open-vm-tools)
dpkg-deb --extract "$work"/open-vm-tools_*.deb "$work/tree"
mkdir -p "$(dirname "$target")"
rm -rf "$target"
mv "$work/tree" "$target"
