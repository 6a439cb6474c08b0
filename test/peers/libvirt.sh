#!/bin/sh
# Debian's libvirtd and virsh, without libvirt-daemon-system: that package holds the service and the default network.
# The tests start the daemon themselves, in private namespaces (test/peers/qemu-libvirt.ts). xfsprogs makes their /var.
set -eu
DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends \
  libvirt-daemon libvirt-daemon-driver-qemu libvirt-clients xfsprogs
