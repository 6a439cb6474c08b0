import { existsSync, mkdtempSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const IN_MEMORY = "/dev/shm";
/** A container's default of 64 MB is too little. */
const LEAST_FREE_BYTES = 2 ** 30;

/** Makes an empty folder for `--root`. */
export function newRootFolder(): string {
  return mkdtempSync(join(process.env.TEST_ROOTS ?? tmpdir(), "agent-"));
}

/** For this process and its children. Talos's /run is in memory too, while ext4 writes out each file that is replaced. */
export function keepRootsInMemory(): void {
  if (!existsSync(IN_MEMORY)) return;
  const { bavail, bsize } = statfsSync(IN_MEMORY);
  if (bavail * bsize >= LEAST_FREE_BYTES) process.env.TEST_ROOTS = IN_MEMORY;
}
