import { AgentError } from "../../../model/error.ts";
import { joinBytes, latin1, u8, u16, u32, unpadded } from "./bytes.ts";
import { FAT_ENTRY_BYTES, parseFatFolder } from "./fat-folder.ts";
import {
  damaged,
  type Entry,
  folderTooLarge,
  MAX_FOLDER_BYTES,
  type ReadAt,
  readExactly,
  type Volume,
} from "./volume.ts";

// The boot sector and the allocation table as in Microsoft's FAT specification, sections 3 and 4.

const MAX_FAT12_CLUSTERS = 4084;
const FIRST_CLUSTER = 2;
const END_OF_CHAIN = { 12: 0xff8, 16: 0xfff8, 32: 0x0ffffff8 } as const;
const TABLE_WINDOW_BYTES = 4096;
/** Every FAT volume of a machine is opened for its label. This covers a whole root folder of the usual size. */
const LABEL_SEARCH_BYTES = 16 * 1024;

/** Offsets and sizes are in bytes. */
interface Layout {
  readonly bits: 12 | 16 | 32;
  readonly tableOffset: number;
  readonly rootOffset: number;
  readonly rootBytes: number;
  readonly dataOffset: number;
  readonly clusterBytes: number;
  readonly clusterCount: number;
}

/** Undefined if the medium is not FAT. */
export async function openFat(read: ReadAt): Promise<Volume | undefined> {
  const boot = await read(0, 512);
  const layout = parseBootSector(boot);
  if (layout === undefined) return undefined;
  const readRoot = (maxBytes: number) =>
    layout.bits === 32
      ? readFolder(read, layout, u32(boot, 44), maxBytes)
      : readExactly(read, layout.rootOffset, Math.min(layout.rootBytes, maxBytes), "a folder");
  // Damage matters only to someone who goes on to list this volume.
  const rootStart = await readRoot(LABEL_SEARCH_BYTES).catch((error: unknown) => {
    if (error instanceof AgentError && error.code === "refused") return new Uint8Array();
    throw error;
  });
  const signatureAt = layout.bits === 32 ? 66 : 38;
  const bootLabel = u8(boot, signatureAt) === 0x29 ? unpadded(latin1(boot, signatureAt + 5, 11)) : "";
  const rootLabel = parseFatFolder(rootStart, false).find((record) => record.kind === "label")?.name ?? "";
  return {
    format: `FAT${layout.bits}`,
    labels: [...new Set([rootLabel, bootLabel])].filter((label) => label !== "" && label !== "NO NAME"),
    list: async () => toEntries(read, layout, await readRoot(MAX_FOLDER_BYTES + 1)),
  };
}

function parseBootSector(boot: Uint8Array): Layout | undefined {
  const sectorBytes = u16(boot, 11);
  const clusterSectors = u8(boot, 13);
  const reservedSectors = u16(boot, 14);
  const tableCount = u8(boot, 16);
  const media = u8(boot, 21);
  // Like Linux, go by the field that FAT32 leaves zero: mkfs.fat makes FAT32 with fewer clusters than the rule allows.
  const isFat32 = u16(boot, 22) === 0;
  const tableSectors = isFat32 ? u32(boot, 36) : u16(boot, 22);
  const isPlausible =
    [512, 1024, 2048, 4096].includes(sectorBytes) &&
    [1, 2, 4, 8, 16, 32, 64, 128].includes(clusterSectors) &&
    (media === 0xf0 || media >= 0xf8) &&
    reservedSectors > 0 &&
    tableCount > 0 &&
    tableSectors > 0;
  if (!isPlausible) return undefined;
  const rootBytes = u16(boot, 17) * FAT_ENTRY_BYTES;
  const rootSector = reservedSectors + tableCount * tableSectors;
  const dataSector = rootSector + Math.ceil(rootBytes / sectorBytes);
  const clusterCount = Math.floor(((u16(boot, 19) || u32(boot, 32)) - dataSector) / clusterSectors);
  if (clusterCount < 1) return undefined;
  const isMirrored = !isFat32 || (u16(boot, 40) & 0x80) === 0;
  const activeTable = isMirrored ? 0 : u16(boot, 40) & 0x0f;
  return {
    bits: isFat32 ? 32 : clusterCount > MAX_FAT12_CLUSTERS ? 16 : 12,
    tableOffset: (reservedSectors + activeTable * tableSectors) * sectorBytes,
    rootOffset: rootSector * sectorBytes,
    rootBytes,
    dataOffset: dataSector * sectorBytes,
    clusterBytes: clusterSectors * sectorBytes,
    clusterCount,
  };
}

/** The clusters of a chain, up to its end or `maxCount`. */
async function followChain(read: ReadAt, layout: Layout, first: number, maxCount: number): Promise<number[]> {
  const chain = new Set<number>();
  let window: Uint8Array = new Uint8Array();
  let windowStart = 0;
  for (let cluster = first; chain.size < maxCount && cluster < END_OF_CHAIN[layout.bits]; ) {
    if (cluster < FIRST_CLUSTER || cluster >= FIRST_CLUSTER + layout.clusterCount) {
      throw damaged("a cluster chain leads outside the volume");
    }
    if (chain.has(cluster)) throw damaged("a cluster chain loops");
    chain.add(cluster);
    const at = Math.floor((cluster * layout.bits) / 8);
    if (at < windowStart || at + 4 > windowStart + window.length) {
      windowStart = at;
      window = await read(layout.tableOffset + at, TABLE_WINDOW_BYTES);
    }
    const stored = u32(window, at - windowStart);
    if (layout.bits === 12) cluster = (stored >>> (cluster % 2 === 0 ? 0 : 4)) & 0xfff;
    else cluster = stored & (layout.bits === 16 ? 0xffff : 0x0fffffff);
  }
  return [...chain];
}

/** Reads the first `length` bytes of `clusters`, with one read for each run of neighbours. */
async function readClusters(read: ReadAt, layout: Layout, clusters: number[], length: number, what: string) {
  const runs: { first: number; count: number }[] = [];
  for (const cluster of clusters) {
    const last = runs.at(-1);
    if (last !== undefined && last.first + last.count === cluster) last.count++;
    else runs.push({ first: cluster, count: 1 });
  }
  const parts: Uint8Array[] = [];
  let left = length;
  for (const { first, count } of runs) {
    const size = Math.min(count * layout.clusterBytes, left);
    parts.push(await readExactly(read, layout.dataOffset + (first - FIRST_CLUSTER) * layout.clusterBytes, size, what));
    left -= size;
  }
  return joinBytes(parts);
}

async function readFolder(read: ReadAt, layout: Layout, first: number, maxBytes: number): Promise<Uint8Array> {
  const clusters = await followChain(read, layout, first, Math.ceil(maxBytes / layout.clusterBytes));
  return readClusters(read, layout, clusters, Math.min(clusters.length * layout.clusterBytes, maxBytes), "a folder");
}

async function readFile(read: ReadAt, layout: Layout, first: number, length: number): Promise<Uint8Array> {
  const count = Math.ceil(length / layout.clusterBytes);
  const clusters = await followChain(read, layout, first, count);
  if (clusters.length < count) throw damaged("the file's cluster chain ends early");
  return readClusters(read, layout, clusters, length, "the file");
}

function toEntries(read: ReadAt, layout: Layout, folder: Uint8Array): Entry[] {
  if (folder.length > MAX_FOLDER_BYTES) throw folderTooLarge();
  return parseFatFolder(folder, layout.bits === 32).flatMap(({ kind, name, shortened, cluster, size }): Entry[] => {
    if (kind === "label") return [];
    if (kind === "file") {
      return [{ kind, name, shortened, read: (maxBytes) => readFile(read, layout, cluster, Math.min(size, maxBytes)) }];
    }
    const list = async () => toEntries(read, layout, await readFolder(read, layout, cluster, MAX_FOLDER_BYTES + 1));
    return [{ kind, name, shortened, list }];
  });
}
