import { closeSync, openSync, readdirSync, readSync } from "node:fs";
import { errorCode } from "../model/error.ts";
import { looseText } from "./text.ts";

// Synchronous, for files that the kernel answers from memory. They report no true size, so they are read to the end.

/** The file's first `maxBytes`, or undefined if it does not exist. */
export function readSmallFile(path: string, maxBytes: number): Uint8Array | undefined {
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

export function readSmallText(path: string): string | undefined {
  const bytes = readSmallFile(path, 64 * 1024);
  return bytes && looseText(bytes);
}

/** Empty if the folder cannot be listed. */
export function listNames(path: string): string[] {
  try {
    return readdirSync(path);
  } catch {
    return [];
  }
}
