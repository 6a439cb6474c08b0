import { existsSync } from "node:fs";
import { join } from "node:path";
import { readAttribute } from "../kernel-files.ts";

/**
 * Talos's PID 1, in the node's /proc as the service mounts it. Its `root` leads to the node's own /var.
 * Binding /var instead would give the container a mount that outlives Talos's unmount and keeps the device busy.
 */
const NODE_INIT = "host/proc/1";
const WORKLOAD_PATH = /^\/(?:var\/lib\/(?:kubelet|containerd)|(?:var\/)?run)\//;
const MOUNTINFO_LINE = /^\d+ \d+ (\d+:\d+) (\S+) (\S+) .*?- (\S+) (\S+) (\S+)$/gm;

export interface KernelMount {
  readonly device: string;
  readonly path: string;
  readonly type: string;
  /** `MAJOR:MINOR`. */
  readonly number: string;
  /** False for a bind mount of a folder inside the file system. */
  readonly whole: boolean;
  readonly writable: boolean;
}

/** The folder that stands for the node's `/`. Outside the service's container that is `root` itself. */
export function nodeRoot(root: string): string {
  return existsSync(join(root, NODE_INIT)) ? join(root, NODE_INIT, "root") : root;
}

/** The node's mount table, in mount order. */
export function readMounts(root: string): KernelMount[] {
  const table = readAttribute(root, NODE_INIT, "mountinfo") ?? readAttribute(root, "proc/self/mountinfo") ?? "";
  return [...table.matchAll(MOUNTINFO_LINE)].map(([, number = "", top, path = "", type = "", device = "", flags]) => ({
    device,
    path: unescapePath(path),
    type,
    number,
    whole: top === "/",
    writable: flags?.split(",")[0] === "rw",
  }));
}

/** Keeps the node's own file systems: one for each block device, and none of a pod. */
export function ownMounts<T extends { readonly device: string; readonly path: string }>(mounts: readonly T[]): T[] {
  const byDevice = new Map<string, T>();
  for (const mount of mounts) {
    const onDisk = mount.device.startsWith("/dev/") && !/^\/dev\/(?:loop\d|root$)/.test(mount.device);
    // A later entry for a device is a bind mount.
    if (onDisk && !WORKLOAD_PATH.test(mount.path) && !byDevice.has(mount.device)) byDevice.set(mount.device, mount);
  }
  return [...byDevice.values()];
}

/** The kernel writes blanks and backslashes in octal. */
export function unescapePath(path: string): string {
  return path.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
}
