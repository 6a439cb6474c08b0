import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import type { Filesystem, Mount } from "../model/ports.ts";
import { findBlockDevice, listBlockDevices } from "./disks.ts";
import { NODE_INIT } from "./ephemeral.ts";
import { readAttribute } from "./kernel-files.ts";

const WORKLOAD_MOUNT = /^\/(?:var\/lib\/(?:kubelet|containerd)|(?:var\/)?run)\//;

/** Picks the node's own file systems from all that Talos has mounted: one for each block device, and none of a pod. */
export function selectFilesystems(root: string, mounts: readonly Mount[]): Filesystem[] {
  const byDevice = new Map<string, Mount>();
  for (const mount of mounts) {
    const onDisk = mount.device.startsWith("/dev/") && !/^\/dev\/(?:loop\d|root$)/.test(mount.device);
    // The table is in mount order, so a later entry for a device is a bind mount.
    if (onDisk && !WORKLOAD_MOUNT.test(mount.path) && !byDevice.has(mount.device)) byDevice.set(mount.device, mount);
  }
  const types = readMountTypes(root);
  return [...byDevice.values()].map((mount) => ({
    ...mount,
    path: mount.path.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8))),
    type: types.get(mount.device) ?? typeFromSysfs(root, mount.device),
  }));
}

/** Talos's list has no types. */
function readMountTypes(root: string): Map<string, string> {
  const table = readAttribute(root, NODE_INIT, "mounts") ?? readAttribute(root, "proc/mounts") ?? "";
  return new Map([...table.matchAll(/^(\/dev\/\S+) \S+ (\S+)/gm)].map(([, device = "", type = ""]) => [device, type]));
}

function typeFromSysfs(root: string, device: string): string {
  const name = findBlockDevice(listBlockDevices(root), device)?.name ?? basename(device);
  return ["xfs", "ext4"].find((type) => existsSync(join(root, "sys/fs", type, name))) ?? "";
}
