import { closeSync, openSync, readdirSync, readSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../model/error.ts";

// Files of /proc and /sys come and go with devices, so a missing one is no error. The kernel answers from memory,
// which makes a synchronous read the cheapest. It reports no true size, so a file is read until it ends.

/** Far more than the largest of them, the mount table of a node with many pods. */
const MAX_ATTRIBUTE_BYTES = 16 * 2 ** 20;

/** The file's first `maxBytes`, or undefined if it does not exist. Any other failure throws. */
export function readFileStart(path: string, maxBytes: number): Buffer | undefined {
  let descriptor: number;
  try {
    descriptor = openSync(path, "r");
  } catch (error) {
    if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return undefined;
    throw error;
  }
  try {
    const parts: Uint8Array[] = [];
    for (let total = 0; total < maxBytes; ) {
      const part = Buffer.allocUnsafe(Math.min(maxBytes - total, Math.max(total, 256)));
      const count = readSync(descriptor, part);
      if (count === 0) break;
      parts.push(part.subarray(0, count));
      total += count;
    }
    return Buffer.concat(parts);
  } finally {
    closeSync(descriptor);
  }
}

/** The file's text, trimmed, or undefined if it cannot be read for any reason. */
export function readAttribute(...path: string[]): string | undefined {
  try {
    return readFileStart(join(...path), MAX_ATTRIBUTE_BYTES)
      ?.toString()
      .trim();
  } catch {
    return undefined;
  }
}

/** Sorted with numbers in their natural order: `sda2` before `sda10`. Empty if the folder cannot be listed. */
export function listFolder(...path: string[]): string[] {
  const key = (name: string) => name.replace(/\d+/g, (digits) => digits.padStart(10, "0"));
  try {
    return readdirSync(join(...path)).sort((a, b) => (key(a) < key(b) ? -1 : 1));
  } catch {
    return [];
  }
}
