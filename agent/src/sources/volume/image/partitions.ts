import { latin1, u8, u16, u32 } from "./bytes.ts";
import type { ReadAt } from "./volume.ts";

// For image files only: on a real disk the kernel presents the partitions as devices.

export interface Partition {
  /** As Linux would number it. */
  readonly number: number;
  readonly offset: number;
  readonly size: number;
}

const SECTOR = 512;
const MAX_PARTITIONS = 128;
const EXTENDED_TYPES = [0x05, 0x0f, 0x85];
const FIRST_LOGICAL_NUMBER = 5;

export async function listPartitions(read: ReadAt): Promise<Partition[]> {
  return (await listGpt(read, SECTOR)) ?? (await listGpt(read, 4096)) ?? listMbr(read);
}

function u64(bytes: Uint8Array, at: number): number {
  return u32(bytes, at) + u32(bytes, at + 4) * 2 ** 32;
}

async function listGpt(read: ReadAt, sectorBytes: number): Promise<Partition[] | undefined> {
  const header = await read(sectorBytes, 92);
  const tableOffset = u64(header, 72) * sectorBytes;
  const entryBytes = u32(header, 84);
  if (latin1(header, 0, 8) !== "EFI PART" || entryBytes < 128 || entryBytes > 4096) return undefined;
  if (!Number.isSafeInteger(tableOffset * 2)) return undefined;
  const table = await read(tableOffset, Math.min(u32(header, 80), MAX_PARTITIONS) * entryBytes);
  const partitions: Partition[] = [];
  for (let at = 0; at < table.length; at += entryBytes) {
    const offset = u64(table, at + 32) * sectorBytes;
    const end = (u64(table, at + 40) + 1) * sectorBytes;
    if (offset > 0 && end > offset && Number.isSafeInteger(end)) {
      partitions.push({ number: at / entryBytes + 1, offset, size: end - offset });
    }
  }
  return partitions;
}

/** The used slots of the boot record at `base`, with offsets as stored. */
async function readSlots(read: ReadAt, base: number): Promise<(Partition & { isExtended: boolean })[]> {
  const record = await read(base, SECTOR);
  if (u16(record, 510) !== 0xaa55) return [];
  return [446, 462, 478, 494]
    .map((at, index) => ({
      number: index + 1,
      isExtended: EXTENDED_TYPES.includes(u8(record, at + 4)),
      offset: u32(record, at + 8) * SECTOR,
      size: u32(record, at + 12) * SECTOR,
    }))
    .filter((slot) => slot.offset > 0 && slot.size > 0);
}

async function listMbr(read: ReadAt): Promise<Partition[]> {
  const slots = await readSlots(read, 0);
  const partitions: Partition[] = slots.filter((slot) => !slot.isExtended);
  const extended = slots.find((slot) => slot.isExtended);
  if (extended === undefined) return partitions;
  let base = extended.offset;
  for (let number = FIRST_LOGICAL_NUMBER; number <= MAX_PARTITIONS; number++) {
    const links = await readSlots(read, base);
    const logical = links.find((slot) => !slot.isExtended);
    if (logical !== undefined) partitions.push({ number, offset: base + logical.offset, size: logical.size });
    const next = links.find((slot) => slot.isExtended);
    if (next === undefined || extended.offset + next.offset <= base) break;
    base = extended.offset + next.offset;
  }
  return partitions;
}
