import { inflateRawSync } from "node:zlib";

// Microsoft's cabinet format, [MS-CAB]: folders of blocks, and files that are ranges of an unpacked folder.

export const CABINET_SIGNATURE = "MSCF\0\0\0\0";

const HEADER_BYTES = 36;
const FLAG = { continued: 3, reservedAreas: 4 };
const METHOD = { stored: 0, mszip: 1 };
const MAX_BLOCK_BYTES = 32 * 1024;
/** With these two, a small cabinet cannot cost much memory or time. */
const MAX_UNPACKED_BYTES = 16 * 1024 * 1024;
const MAX_BLOCKS = 4096;

class Damage extends Error {}

interface Entry {
  readonly name: string;
  readonly folder: number;
  readonly start: number;
  readonly end: number;
}

export interface Cabinet {
  /** With a `fault`, only those that lie wholly before it. */
  readonly files: Map<string, Buffer>;
  readonly fault?: string;
}

/** Checks the whole cabinet, and gives the files whose names are in `wanted`. */
export function readCabinet(bytes: Buffer, wanted: readonly string[]): Cabinet {
  const files = new Map<string, Buffer>();
  try {
    unpack(bytes, wanted, files);
    return { files };
  } catch (error) {
    if (error instanceof Damage) return { files, fault: error.message };
    throw error;
  }
}

function part(bytes: Buffer, start: number, length: number): Buffer {
  if (start + length > bytes.length) throw new Damage("the cabinet is cut short");
  return bytes.subarray(start, start + length);
}

function unpack(bytes: Buffer, wanted: readonly string[], files: Map<string, Buffer>): void {
  const header = part(bytes, 0, HEADER_BYTES);
  const [folderCount, flags] = [header.readUInt16LE(26), header.readUInt16LE(30)];
  if (flags & FLAG.continued) throw new Damage("the cabinet is one part of a set");
  const hasReserves = (flags & FLAG.reservedAreas) !== 0;
  const reserves = hasReserves ? part(bytes, HEADER_BYTES, 4) : Buffer.alloc(4);
  const firstFolder = HEADER_BYTES + (hasReserves ? 4 + reserves.readUInt16LE(0) : 0);
  const entries = readEntries(bytes, header.readUInt32LE(16), header.readUInt16LE(28), wanted);
  if (entries.some(({ folder }) => folder >= folderCount)) throw new Damage("a file of the cabinet is in no folder");

  const spent = { bytes: 0, blocks: 0 };
  for (let index = 0; index < folderCount; index++) {
    const folder = part(bytes, firstFolder + index * (8 + reserves.readUInt8(2)), 8);
    const own = entries.filter((entry) => entry.folder === index);
    const blocks: Buffer[] = [];
    try {
      for (const block of blocksOf(bytes, folder, reserves.readUInt8(3))) {
        spent.bytes += block.length;
        if (spent.bytes > MAX_UNPACKED_BYTES) throw new Damage("the cabinet unpacks to more than 16 MiB");
        if (++spent.blocks > MAX_BLOCKS) throw new Damage("the cabinet has more than 4,096 blocks");
        if (own.length > 0) blocks.push(block);
      }
    } finally {
      // What came before a damaged block is still good, and may name the NICs to connect.
      const content = Buffer.concat(blocks);
      for (const { name, start, end } of own) {
        if (end <= content.length) files.set(name, content.subarray(start, end));
      }
    }
    if (own.some(({ name }) => !files.has(name))) throw new Damage("a file reaches past the end of the cabinet's data");
  }
}

function readEntries(bytes: Buffer, first: number, count: number, wanted: readonly string[]): Entry[] {
  const entries: Entry[] = [];
  for (let at = first, left = count; left > 0; left--) {
    const fixed = part(bytes, at, 16);
    const length = bytes.subarray(at + 16, at + 16 + 257).indexOf(0);
    if (length < 0) throw new Damage("a file name in the cabinet has no end");
    const name = bytes.toString("latin1", at + 16, at + 16 + length);
    at += 16 + length + 1;
    if (!wanted.includes(name)) continue;
    if (entries.some((entry) => entry.name === name)) throw new Damage("the cabinet has two files of one name");
    const start = fixed.readUInt32LE(4);
    entries.push({ name, folder: fixed.readUInt16LE(8), start, end: start + fixed.readUInt32LE(0) });
  }
  return entries;
}

function* blocksOf(bytes: Buffer, folder: Buffer, reserve: number): Generator<Buffer> {
  const method = folder.readUInt16LE(6) & 0xf;
  if (method !== METHOD.stored && method !== METHOD.mszip) {
    throw new Damage(`the cabinet has compression method ${method}; only 0 (stored) and 1 (MSZIP) are read`);
  }
  let history = Buffer.alloc(0);
  for (let at = folder.readUInt32LE(0), left = folder.readUInt16LE(4); left > 0; left--) {
    const head = part(bytes, at, 8);
    const packed = part(bytes, at + 8 + reserve, head.readUInt16LE(4));
    at += 8 + reserve + packed.length;
    // A checksum of zero means that the writer made none.
    if (![0, checksum(head.subarray(4), checksum(packed, 0))].includes(head.readUInt32LE(0))) {
      throw new Damage("a block of the cabinet fails its checksum");
    }
    const block = method === METHOD.stored ? packed : inflate(packed, history);
    if (block.length !== head.readUInt16LE(6)) throw new Damage("a block of the cabinet has the wrong size");
    if (method === METHOD.mszip) history = Buffer.concat([history, block]).subarray(-MAX_BLOCK_BYTES);
    yield block;
  }
}

/** An MSZIP block is `CK` and a deflate stream that may refer to the 32 KiB before it. */
function inflate(packed: Buffer, history: Buffer): Buffer {
  if (packed.toString("latin1", 0, 2) !== "CK") throw new Damage("a block of the cabinet is not MSZIP");
  try {
    const options = { maxOutputLength: MAX_BLOCK_BYTES, ...(history.length > 0 && { dictionary: history }) };
    return inflateRawSync(packed.subarray(2), options);
  } catch {
    throw new Damage("a block of the cabinet cannot be unpacked");
  }
}

/** The XOR of little-endian words. The bytes that are left over count in the opposite order. */
function checksum(bytes: Buffer, seed: number): number {
  const whole = bytes.length - (bytes.length % 4);
  const words = new DataView(bytes.buffer, bytes.byteOffset, whole);
  let sum = seed;
  for (let at = 0; at < whole; at += 4) sum ^= words.getUint32(at, true);
  return (sum ^ bytes.subarray(whole).reduce((rest, byte) => (rest << 8) | byte, 0)) >>> 0;
}
