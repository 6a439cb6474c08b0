#!/bin/sh
# Usage: vsphere.sh [--dry-run] OVA NAME
#
# Imports the OVA of `make image PROFILE=vmware` as the vSphere template NAME.
# govc takes the place from GOVC_URL, GOVC_DATACENTER, GOVC_DATASTORE, GOVC_RESOURCE_POOL and GOVC_FOLDER.
# The VM is never started: a config that it picked up would win in every clone.

. "$(dirname "$0")/common.sh"
read_options "$@" && shift "$options"
[ $# -eq 2 ] || fail "expected OVA and NAME. See --help" 2
ova=$1 name=$2
require "$ova" govc

step govc import.ova -name "$name" "$ova"
# The vSphere CSI driver finds its disks by UUID.
step govc vm.change -vm "$name" -e disk.enableUUID=TRUE
# Linked clones are made from a snapshot.
step govc snapshot.create -vm "$name" root
step govc vm.markastemplate "$name"
