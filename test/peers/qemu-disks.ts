import { execFileSync } from "node:child_process";
import { join } from "node:path";

/** What a guest needs to mount the images. */
export const FILESYSTEM_MODULES = ["crc32c_generic", "xfs", "ext4"];

/** A sparse image with an empty file system. Talos formats its ephemeral volume as XFS. */
export function makeDisk(folder: string, name: string, type: "xfs" | "ext4", size: string): string {
  const path = join(folder, `${name}.img`);
  execFileSync("truncate", ["-s", size, path]);
  execFileSync(`/sbin/mkfs.${type}`, ["-q", path]);
  return path;
}
