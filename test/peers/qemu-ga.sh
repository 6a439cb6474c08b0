#!/bin/sh
# Debian's qemu-guest-agent, unpacked into _out/peers/qemu-ga/ and never installed: the package would start a
# daemon that obeys this machine's own hypervisor. Run it only in private namespaces (test/peers/qemu-ga.ts).
set -eu

target=$(cd "$(dirname "$0")/../.." && pwd)/_out/peers/qemu-ga
[ -x "$target/usr/sbin/qemu-ga" ] && "$target/usr/sbin/qemu-ga" --version >/dev/null 2>&1 && exit 0

DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends \
  libglib2.0-0 libnuma1 libudev1 liburing2 iproute2
download=$(mktemp -d)
trap 'rm -rf "$download"' EXIT
chmod 777 "$download"
(cd "$download" && apt-get download qemu-guest-agent)
mkdir -p "$target"
dpkg-deb --extract "$download"/qemu-guest-agent_*.deb "$target"
"$target/usr/sbin/qemu-ga" --version
