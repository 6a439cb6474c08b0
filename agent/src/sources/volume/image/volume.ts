import { AgentError } from "../../../model/error.ts";

/** Reads `length` bytes at `offset`, or fewer where the medium ends. */
export type ReadAt = (offset: number, length: number) => Promise<Uint8Array>;

export interface Folder {
  list(): Promise<readonly Entry[]>;
}

interface Named {
  readonly name: string;
  /** The volume has only an 8.3 name for it, so the name may have lost its end. */
  readonly shortened: boolean;
}

export interface FileEntry extends Named {
  readonly kind: "file";
  /** The file's first `maxBytes`, or all of it. */
  read(maxBytes: number): Promise<Uint8Array>;
}

export interface FolderEntry extends Named, Folder {
  readonly kind: "folder";
}

export type Entry = FileEntry | FolderEntry;

/** A read-only file system. Damage rejects with an AgentError of code `refused`; errors of `ReadAt` pass through. */
export interface Volume extends Folder {
  readonly format: "ISO9660" | "FAT12" | "FAT16" | "FAT32";
  /** A format may keep the label in two places, and tools do not always update both. */
  readonly labels: readonly string[];
}

/** Room for a thousand names, where a metadata volume has a handful. */
export const MAX_FOLDER_BYTES = 128 * 1024;

export function damaged(what: string): AgentError {
  return new AgentError("refused", `the volume is damaged: ${what}`);
}

export function folderTooLarge(): AgentError {
  return new AgentError("refused", `a folder of the volume is larger than the limit of ${MAX_FOLDER_BYTES / 1024} KiB`);
}

export async function readExactly(read: ReadAt, offset: number, length: number, what: string): Promise<Uint8Array> {
  const bytes = length === 0 ? new Uint8Array() : await read(offset, length);
  if (bytes.length < length) throw new AgentError("refused", `the volume is cut short: ${what} lies past its end`);
  return bytes;
}
