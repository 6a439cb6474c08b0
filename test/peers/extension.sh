#!/bin/sh
# Installs what builds the extension for both architectures, and the tools that read, serve, pack and run it.
set -eu
case $(dpkg --print-architecture) in
arm64) cross="gcc-x86-64-linux-gnu libc6-dev-amd64-cross libstdc++6-amd64-cross" ;;
*) cross="gcc-aarch64-linux-gnu libc6-dev-arm64-cross libstdc++6-arm64-cross" ;;
esac
# shellcheck disable=SC2086 # one argument for each package
DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends \
  $cross iproute2 qemu-user-static runc skopeo squashfs-tools

# The registry is unpacked, not installed, as its package would start a daemon on every interface.
target=$(cd "$(dirname "$0")/../.." && pwd)/_out/peers/docker-registry
[ -x "$target/usr/bin/docker-registry" ] && exit 0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 777 "$work" # apt downloads as an unprivileged user
(cd "$work" && apt-get download docker-registry)
mkdir -p "$target"
dpkg-deb --extract "$work"/docker-registry_*.deb "$target"
