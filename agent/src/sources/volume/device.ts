import { close, constants, open, read } from "node:fs";
import { promisify } from "node:util";
import { loadSystemCalls, type SystemCalls } from "../../host/addon.ts";
import { systemClock } from "../../host/clock.ts";
import { AgentError } from "../../model/error.ts";
import { withDeadline } from "../../runtime/deadline.ts";
import type { BlockDevice } from "./block-devices.ts";
import type { ReadAt } from "./image/volume.ts";

// A read of a hung device cannot be cancelled. It runs on Node's thread pool, and is abandoned there.

/** Node's pool has four threads, and the rest of the agent needs one. */
const MAX_BUSY_DEVICES = 3;
const TIMEOUT_MS = 5000;
const ABORT_GRACE_MS = 500;
/** One read covers the FAT boot sector and the ISO9660 descriptors. */
const HEAD_BYTES = 40 * 1024;

/** Linux's CDS_NO_DISC, CDS_TRAY_OPEN and CDS_DRIVE_NOT_READY. */
const NO_DISC = [1, 2, 3];

/** Node joins its pool's threads when it exits, and would wait for the device forever. */
function exitDespiteDevice(): void {
  process.kill(process.pid, "SIGKILL");
}

export function readerOf(descriptor: number): ReadAt {
  return async (offset, length) => {
    const bytes = Buffer.alloc(length);
    let filled = 0;
    while (filled < length) {
      const { bytesRead } = await promisify(read)(descriptor, bytes, filled, length - filled, offset + filled);
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    return bytes.subarray(0, filled);
  };
}

/** A read of an empty drive would fail like a bad disc, and put a screenful of kernel errors on the console. */
async function isEmptyDrive(path: string): Promise<boolean> {
  let calls: SystemCalls;
  try {
    calls = loadSystemCalls();
  } catch {
    // The npm package has no addon, and its `inspect` can still read a disc.
    return false;
  }
  // The question may be what tells the kernel of a new disc. It then fails every read until the drive is opened anew.
  return NO_DISC.includes(await withDescriptor(path, async (descriptor) => calls.driveStatus(descriptor)));
}

async function withDescriptor<T>(path: string, use: (descriptor: number) => Promise<T>): Promise<T> {
  // O_NONBLOCK keeps the kernel from closing an open tray or locking it against the host's eject.
  const descriptor = await promisify(open)(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    return await use(descriptor);
  } finally {
    await promisify(close)(descriptor);
  }
}

async function openAndUse<T>({ path, kind, isImage }: BlockDevice, use: (read: ReadAt) => Promise<T>): Promise<T> {
  if (kind === "cdrom" && !isImage && (await isEmptyDrive(path))) return use(async () => new Uint8Array());
  return withDescriptor(path, async (descriptor) => {
    const readAt = readerOf(descriptor);
    const head = await readAt(0, HEAD_BYTES);
    return use(async (offset, length) =>
      offset + length <= HEAD_BYTES ? head.subarray(offset, offset + length) : readAt(offset, length),
    );
  });
}

/** Opens a device read-only for the duration of `use`. An empty drive reads as no bytes. */
type WithDevice = <T>(device: BlockDevice, signal: AbortSignal, use: (read: ReadAt) => Promise<T>) => Promise<T>;

/** The result keeps count of the devices that have yet to answer. */
export function openDevices(): WithDevice {
  const busy = new Set<string>();
  return (device, signal, use) => abandonable(busy, device.path, signal, () => openAndUse(device, use));
}

/** Runs `work` on a device, and stops waiting for it after a while. The device is left alone until it ends. */
async function abandonable<T>(
  busy: Set<string>,
  path: string,
  signal: AbortSignal,
  work: () => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  if (busy.has(path)) throw new AgentError("unavailable", "the device has not answered an earlier read");
  if (busy.size >= MAX_BUSY_DEVICES) throw new AgentError("unavailable", "not read, as too many other devices hang");
  if (busy.size === 0) process.on("exit", exitDespiteDevice);
  busy.add(path);
  const done = work().finally(() => {
    busy.delete(path);
    if (busy.size === 0) process.off("exit", exitDespiteDevice);
  });
  const message = `the device did not answer within ${TIMEOUT_MS / 1000} s`;
  // On a stop, a healthy read gets a moment to finish, so that the agent then exits in the ordinary way.
  return withDeadline({ clock: systemClock, ms: TIMEOUT_MS, signal, message, graceMs: ABORT_GRACE_MS }, () => done);
}
