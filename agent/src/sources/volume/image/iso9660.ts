import { AgentError } from "../../../model/error.ts";
import { latin1, u8, u16, u32, unpadded, utf16 } from "./bytes.ts";
import { type RockRidge, readRockRidge, systemUseSkip } from "./rock-ridge.ts";
import {
  damaged,
  type Entry,
  folderTooLarge,
  MAX_FOLDER_BYTES,
  type ReadAt,
  readExactly,
  type Volume,
} from "./volume.ts";

// Offsets are those of ECMA-119, sections 8.4 and 9.1.

const SECTOR = 2048;
const FIRST_DESCRIPTOR = 16;
const MAX_DESCRIPTORS = 16;
const PRIMARY = 1;
const SUPPLEMENTARY = 2;
const TERMINATOR = 255;
const JOLIET_ESCAPES = ["%/@", "%/C", "%/E"];
const RECORD_HEADER = 33;
const FLAG_FOLDER = 0x02;
const FLAG_ASSOCIATED = 0x04;
const FLAG_MORE_EXTENTS = 0x80;
/** Each one costs a read of the device. Writers need them only for very long names. */
const MAX_CONTINUATIONS_IN_FOLDER = 256;

interface Tree {
  readonly read: ReadAt;
  readonly blockSize: number;
  readonly joliet: boolean;
  /** Known once the root has been read. */
  skip?: number;
}

/** Undefined if the medium is not ISO9660. */
export async function openIso9660(read: ReadAt): Promise<Volume | undefined> {
  const { primary, joliet } = await readDescriptors(read);
  if (primary === undefined) return undefined;
  const listRoot = (descriptor: Uint8Array) => {
    const tree = { read, blockSize: u16(descriptor, 128), joliet: descriptor === joliet };
    if (![512, 1024, SECTOR].includes(tree.blockSize)) throw damaged(`its block size is ${tree.blockSize}`);
    return listFolder(tree, descriptor.subarray(156, 190));
  };
  const labels = [latin1(primary, 40, 32), joliet === undefined ? "" : utf16(joliet, 40, 32, "big")];
  return {
    format: "ISO9660",
    labels: [...new Set(labels.map(unpadded).filter(Boolean))],
    async list() {
      // Rock Ridge, then Joliet, then plain names: the order in which Linux would mount it.
      const entries = await listRoot(primary);
      return joliet === undefined || entries.some((entry) => !entry.shortened) ? entries : listRoot(joliet);
    },
  };
}

async function readDescriptors(read: ReadAt): Promise<{ primary?: Uint8Array; joliet?: Uint8Array }> {
  let primary: Uint8Array | undefined;
  let joliet: Uint8Array | undefined;
  for (let index = 0; index < MAX_DESCRIPTORS; index++) {
    const sector = await read((FIRST_DESCRIPTOR + index) * SECTOR, SECTOR);
    const type = u8(sector, 0);
    if (latin1(sector, 1, 5) !== "CD001" || type === TERMINATOR) break;
    if (type === PRIMARY) primary ??= sector;
    if (type === SUPPLEMENTARY && JOLIET_ESCAPES.includes(latin1(sector, 88, 3))) joliet ??= sector;
  }
  return { primary, joliet };
}

function dataOffset(tree: Tree, record: Uint8Array): number {
  return (u32(record, 2) + u8(record, 1)) * tree.blockSize;
}

function systemUseArea(record: Uint8Array): Uint8Array {
  const nameLength = u8(record, 32);
  return record.subarray(RECORD_HEADER + nameLength + (nameLength % 2 === 0 ? 1 : 0));
}

function* splitRecords(folder: Uint8Array): Generator<Uint8Array> {
  for (let at = 0; at < folder.length; ) {
    const length = u8(folder, at);
    if (length === 0) {
      // Records do not cross sectors, so the rest of this one is padding.
      at += SECTOR - (at % SECTOR);
      continue;
    }
    if (length < RECORD_HEADER + u8(folder, at + 32) || at + length > folder.length) {
      throw damaged("a folder has a malformed record");
    }
    yield folder.subarray(at, at + length);
    at += length;
  }
}

async function listFolder(tree: Tree, folder: Uint8Array): Promise<Entry[]> {
  const size = u32(folder, 10);
  if (size > MAX_FOLDER_BYTES) throw folderTooLarge();
  const bytes = await readExactly(tree.read, dataOffset(tree, folder), size, "a folder");
  // Every folder opens with a record for itself. Without this check a wiped one would pass for empty.
  if (u8(bytes, 0) === 0) throw damaged("a folder is blank");
  let continuations = 0;
  const readContinuation = (block: number, offset: number, length: number) => {
    if (++continuations > MAX_CONTINUATIONS_IN_FOLDER) throw damaged("a folder has too many Rock Ridge areas");
    return readExactly(tree.read, block * tree.blockSize + offset, length, "a Rock Ridge name");
  };
  const entries: Entry[] = [];
  let continuesLastFile = false;
  for (const record of splitRecords(bytes)) {
    const area = systemUseArea(record);
    tree.skip ??= systemUseSkip(area);
    const flags = u8(record, 25);
    const isSelfOrParent = u8(record, 32) === 1 && u8(record, RECORD_HEADER) <= 1;
    if (!isSelfOrParent && !continuesLastFile && (flags & FLAG_ASSOCIATED) === 0) {
      const extension = tree.joliet ? {} : await readRockRidge(area.subarray(tree.skip), readContinuation);
      entries.push(toEntry(tree, record, extension));
    }
    continuesLastFile = (flags & FLAG_MORE_EXTENTS) !== 0;
  }
  return entries;
}

function toEntry(tree: Tree, record: Uint8Array, extension: RockRidge): Entry {
  const length = u8(record, 32);
  const stored = tree.joliet ? utf16(record, RECORD_HEADER, length, "big") : latin1(record, RECORD_HEADER, length);
  const name = extension.name ?? stored.replace(/;\d+$/, "").replace(/\.$/, "");
  const shortened = !tree.joliet && extension.name === undefined;
  const flags = u8(record, 25);
  if (flags & FLAG_FOLDER) return { kind: "folder", name, shortened, list: () => listFolder(tree, record) };
  const isScattered = (flags & FLAG_MORE_EXTENTS) !== 0 || u8(record, 26) !== 0;
  const special = extension.special ?? (isScattered ? "stored in several pieces" : undefined);
  return {
    kind: "file",
    name,
    shortened,
    async read(maxBytes) {
      if (special !== undefined) throw new AgentError("refused", `the file is ${special}; store it as a plain file`);
      return readExactly(tree.read, dataOffset(tree, record), Math.min(u32(record, 10), maxBytes), "the file");
    },
  };
}
