import { latin1, u8, u32 } from "./bytes.ts";
import { damaged } from "./volume.ts";

// The System Use Sharing Protocol (IEEE P1281) and the Rock Ridge entries (IEEE P1282) that affect reading.

export interface RockRidge {
  name?: string;
  /** What the entry is, if its bytes are not its content. */
  special?: "a symbolic link" | "compressed with zisofs";
}

export type ReadContinuation = (block: number, offset: number, length: number) => Promise<Uint8Array>;

const MAX_CONTINUATIONS = 16;
const MAX_AREA_BYTES = 2048;
const MAX_NAME_LENGTH = 1024;

/** How many bytes open each record's system use area, from the root's own record. */
export function systemUseSkip(rootArea: Uint8Array): number {
  return latin1(rootArea, 0, 2) === "SP" && u8(rootArea, 4) === 0xbe && u8(rootArea, 5) === 0xef ? u8(rootArea, 6) : 0;
}

/** The extension's name is not checked, as writers disagree on it. */
export async function readRockRidge(firstArea: Uint8Array, readContinuation: ReadContinuation): Promise<RockRidge> {
  const found: RockRidge = {};
  let area = firstArea;
  for (let hops = 0; hops <= MAX_CONTINUATIONS; hops++) {
    const next = scanArea(area, found);
    if (next === undefined) return found;
    area = await readContinuation(u32(next, 4), u32(next, 12), Math.min(u32(next, 20), MAX_AREA_BYTES));
  }
  throw damaged("a Rock Ridge name never ends");
}

/** Adds one area's entries to `found`, and returns its continuation entry. */
function scanArea(area: Uint8Array, found: RockRidge): Uint8Array | undefined {
  let continuation: Uint8Array | undefined;
  for (let at = 0; at + 4 <= area.length; ) {
    const tag = latin1(area, at, 2);
    const length = u8(area, at + 2);
    if (tag === "ST" || length < 4 || at + length > area.length) break;
    if (tag === "NM" && length > 5) found.name = (found.name ?? "") + latin1(area, at + 5, length - 5);
    else if (tag === "CE" && length >= 28) continuation = area.subarray(at, at + length);
    else if (tag === "SL") found.special = "a symbolic link";
    else if (tag === "ZF") found.special = "compressed with zisofs";
    at += length;
  }
  if ((found.name?.length ?? 0) > MAX_NAME_LENGTH) throw damaged("a Rock Ridge name never ends");
  return continuation;
}
