import {
  closeSync,
  constants,
  existsSync,
  fstatSync,
  mkdirSync,
  openSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { AgentError, describeError } from "../../model/error.ts";
import { ERRNO, loadSystemCalls, systemError } from "../addon.ts";
import { readAttribute } from "../kernel-files.ts";
import { nodeRoot, ownMounts, readMounts } from "./mounts.ts";

/** Where Talos mounts its ephemeral volume. */
export const EPHEMERAL = "/var";
/** From Talos 1.14, these parts of it may be partitions of their own. A freeze takes them in this order. */
export const SYSTEM_VOLUMES = ["/var/lib/etcd", "/var/lib/kubelet", "/var/lib/containerd", "/var/log", EPHEMERAL];
const SECTOR_BYTES = 512;

/** A whole, writable file system of the node, at /var or below it. */
export interface Volume {
  readonly path: string;
  /** The device's `MAJOR:MINOR`. */
  readonly number: string;
  readonly sizeBytes: number;
}

/** Single operations on the node's volumes. Callers run one at a time. */
export interface Volumes {
  list(): Volume[];
  flush(volume: Volume): Promise<void>;
  freeze(volume: Volume): Promise<void>;
  /** True while a freeze by this agent, or by an earlier run of it, may be in force. */
  isMarkedFrozen(): boolean;
  /** Undoes the agent's own freezes, and nobody else's. Gives their number. */
  thaw(): number;
  /** Discards the free blocks in a range, and gives their size. */
  trim(volume: Volume, start: number, length: number, minimum: number): Promise<number>;
}

export function nodeVolumes(root: string): Volumes {
  // The kernel keeps a file system frozen after the process that froze it has died. An empty file for each tells the
  // next run, and can be made even when /run is full.
  const markerOf = (path: string) =>
    join(root, "run/talos-guest-agent", `frozen${path.slice(EPHEMERAL.length).replaceAll("/", "-")}`);
  const marked = () => SYSTEM_VOLUMES.filter((path) => existsSync(markerOf(path)));

  /** Talos cannot unmount a volume while it is open, so each descriptor serves one call. */
  function open(path: string): number {
    try {
      return openSync(join(nodeRoot(root), path), constants.O_RDONLY | constants.O_DIRECTORY | constants.O_NOFOLLOW);
    } catch (error) {
      throw new AgentError("io", `cannot open ${path}: ${describeError(error)}`, error);
    }
  }

  async function call({ path, number }: Volume, action: (fd: number) => Promise<number> | number): Promise<number> {
    const fd = open(path);
    try {
      // An ioctl acts on the whole file system under a folder: after an unmount that would be the one beneath.
      const { dev } = fstatSync(fd, { bigint: true });
      if (deviceNumber(dev) !== number || dev === statSync(nodeRoot(root), { bigint: true }).dev) {
        throw new AgentError("io", `${path} is no longer mounted`);
      }
      return await action(fd);
    } finally {
      closeSync(fd);
    }
  }

  function thawOne(path: string): boolean {
    // The mount table is not checked first: a failure to read it would be mistaken for "nothing is frozen".
    const system = loadSystemCalls();
    const fd = open(path);
    const result = system.thaw(fd);
    closeSync(fd);
    // EINVAL says that it was not frozen.
    if (result < 0 && result !== ERRNO.invalid) throw systemError(`thaw ${path}`, result);
    rmSync(markerOf(path), { force: true });
    return result === 0;
  }

  return {
    list: () =>
      ownMounts(readMounts(root))
        // In Talos's container mode /var is a folder of the real host's file system, which is not ours to touch.
        .filter(({ path, whole, writable }) => whole && writable && `${path}/`.startsWith(`${EPHEMERAL}/`))
        .map(({ path, number }) => {
          const sectors = Number(readAttribute(root, "sys/dev/block", number, "size") ?? 0);
          return { path, number, sizeBytes: sectors * SECTOR_BYTES };
        }),

    async flush(volume) {
      const result = await call(volume, loadSystemCalls().flush);
      if (result < 0) throw systemError(`flush ${volume.path}`, result);
    },

    async freeze(volume) {
      const system = loadSystemCalls();
      const marker = markerOf(volume.path);
      const result = await call(volume, (fd) => {
        mkdirSync(dirname(marker), { recursive: true });
        writeFileSync(marker, "");
        return system.freeze(fd);
      });
      if (result === 0) return;
      rmSync(marker, { force: true });
      throw systemError(`freeze ${volume.path}${result === ERRNO.busy ? ", which another program froze" : ""}`, result);
    },

    isMarkedFrozen: () => marked().length > 0,

    thaw() {
      let count = 0;
      let failure: unknown;
      // One that fails must not keep the others frozen.
      for (const path of marked().reverse()) {
        try {
          count += Number(thawOne(path));
        } catch (error) {
          failure ??= error;
        }
      }
      if (failure !== undefined) throw failure;
      return count;
    },

    async trim(volume, start, length, minimum) {
      const bytes = await call(volume, (fd) => loadSystemCalls().trim(fd, start, length, minimum));
      // The file system may end before its partition does.
      if (bytes === ERRNO.invalid && start > 0) return 0;
      if (bytes < 0) throw systemError(`trim ${volume.path}`, bytes);
      return bytes;
    },
  };
}

/** `MAJOR:MINOR`, from the encoding that stat uses. */
function deviceNumber(dev: bigint): string {
  return `${(dev >> 8n) & 0xfffn}:${(dev & 0xffn) | ((dev >> 12n) & 0xfff00n)}`;
}
