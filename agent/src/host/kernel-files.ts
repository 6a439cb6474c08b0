import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

// Files of /proc and /sys come and go with devices, so a missing one is no error. The kernel answers from memory,
// which makes a synchronous read the cheapest.

export function readAttribute(...path: string[]): string | undefined {
  try {
    return readFileSync(join(...path), "utf8").trim();
  } catch {
    return undefined;
  }
}

/** Sorted with numbers in their natural order: `sda2` before `sda10`. */
export function listFolder(...path: string[]): string[] {
  const key = (name: string) => name.replace(/\d+/g, (digits) => digits.padStart(10, "0"));
  try {
    return readdirSync(join(...path)).sort((a, b) => (key(a) < key(b) ? -1 : 1));
  } catch {
    return [];
  }
}
