import { closeSync, constants, existsSync, fstatSync, openSync, statSync } from "node:fs";
import { join } from "node:path";
import { AgentError, describeError } from "../model/error.ts";
import { listFolder, readAttribute } from "./kernel-files.ts";

/**
 * Talos's PID 1, in the node's /proc as the service mounts it. Its `root` leads to the node's own /var.
 * Binding /var instead would give the container a mount that outlives Talos's unmount and keeps the device busy.
 */
export const NODE_INIT = "host/proc/1";

const SECTOR_BYTES = 512;

export interface EphemeralVolume {
  /** Talos cannot unmount /var while this is open: close it after one call. */
  readonly fd: number;
  readonly sizeBytes: number;
}

/**
 * Opens /var if it is the mount point of Talos's EPHEMERAL partition, and gives undefined if it is anything else.
 * An ioctl acts on the whole file system under a folder, so a plain folder would stand for the machine's root.
 */
export function openEphemeral(root: string): EphemeralVolume | undefined {
  const nodeRoot = existsSync(join(root, NODE_INIT)) ? join(root, NODE_INIT, "root") : root;
  let fd: number | undefined;
  try {
    fd = openSync(join(nodeRoot, "var"), constants.O_RDONLY | constants.O_DIRECTORY | constants.O_NOFOLLOW);
    const { dev } = fstatSync(fd, { bigint: true });
    const device = join(root, "sys/dev/block", deviceNumber(dev));
    if (dev !== statSync(nodeRoot, { bigint: true }).dev && holdsEphemeral(device)) {
      return { fd, sizeBytes: Number(readAttribute(device, "size") ?? 0) * SECTOR_BYTES };
    }
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== "ENOENT" && code !== "ENOTDIR" && code !== "ELOOP") {
      if (fd !== undefined) closeSync(fd);
      throw new AgentError("io", `cannot open /var: ${describeError(error)}`, error);
    }
  }
  if (fd !== undefined) closeSync(fd);
  return undefined;
}

/** `MAJOR:MINOR`, from the encoding that stat uses. */
function deviceNumber(dev: bigint): string {
  return `${(dev >> 8n) & 0xfffn}:${(dev & 0xffn) | ((dev >> 12n) & 0xfff00n)}`;
}

/** An encrypted volume is a device-mapper device on top of the partition. */
function holdsEphemeral(device: string): boolean {
  return (
    /^PARTNAME=EPHEMERAL$/m.test(readAttribute(device, "uevent") ?? "") ||
    listFolder(device, "slaves").some((name) => holdsEphemeral(join(device, "slaves", name)))
  );
}
