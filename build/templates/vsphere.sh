#!/bin/sh
# Usage: vsphere.sh [--dry-run] OVA NAME [DISK_GIB]
#
# Imports the OVA of `make image PROFILE=vmware` as the vSphere template NAME, with a disk of 40 GiB unless given.
# govc takes the place from GOVC_URL, GOVC_DATACENTER, GOVC_DATASTORE, GOVC_RESOURCE_POOL, GOVC_FOLDER and GOVC_NETWORK.
# The VM is never started: a config that it picked up would win in every clone.

. "$(dirname "$0")/common.sh"
read_options "$@" && shift "$options"
[ $# -eq 2 ] || [ $# -eq 3 ] || fail "expected OVA and NAME. See --help" 2
ova=$1 name=$2 gib=${3:-40}
case $gib in *[!0-9]*) fail "DISK_GIB must be a number, not \"$gib\"" 2 ;; esac
require "$ova" govc

step govc import.ova -name "$name" ${GOVC_NETWORK:+-net "$GOVC_NETWORK"} "$ova"
# The vSphere CSI driver finds its disks by UUID.
step govc vm.change -vm "$name" -e disk.enableUUID=TRUE
# Linked clones are made from a snapshot, and cannot grow its disk.
step govc vm.disk.change -vm "$name" -size "${gib}G"
step govc snapshot.create -vm "$name" root
step govc vm.markastemplate "$name"
