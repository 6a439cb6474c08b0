#!/bin/sh
# Usage: proxmox.sh [--dry-run] DISK.raw.zst VMID NAME STORAGE [BRIDGE]
#
# Makes the Proxmox template VMID from the disk of `make image PROFILE=nocloud`. Run it on a Proxmox node.
# BRIDGE is vmbr0 unless given. The VM is never started: a config that it picked up would win in every clone.

. "$(dirname "$0")/common.sh"
read_options "$@" && shift "$options"
[ $# -eq 4 ] || [ $# -eq 5 ] || fail "expected DISK, VMID, NAME and STORAGE. See --help" 2
disk=$1 vmid=$2 name=$3 storage=$4 bridge=${5:-vmbr0}
case $vmid in *[!0-9]*) fail "VMID must be a number, not \"$vmid\"" 2 ;; esac
require "$disk" zstd qm

make_work_folder
step zstd --decompress --sparse "$disk" -o "$work/disk.raw"
# Talos needs x86-64-v2, which qm's default CPU is not. ide0 stays free for the Cluster API provider's seed ISO.
step qm create "$vmid" --name "$name" --ostype l26 --cpu x86-64-v2-AES --cores 2 --memory 4096 --agent 1 \
  --net0 "virtio,bridge=$bridge" --scsihw virtio-scsi-pci --scsi0 "$storage:0,import-from=$work/disk.raw" \
  --boot order=scsi0
step qm template "$vmid"
