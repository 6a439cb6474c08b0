import { latin1, u8, u16, u32, unpadded, utf16 } from "./bytes.ts";

// Folder entries as in Microsoft's FAT specification, sections 6 and 7.

export const FAT_ENTRY_BYTES = 32;
const DELETED = 0xe5;
const ATTRIBUTE_LABEL = 0x08;
const ATTRIBUTE_FOLDER = 0x10;
const ATTRIBUTES_LONG_NAME = 0x0f;
const FIRST_STORED_PART = 0x40;

interface FatRecord {
  readonly kind: "file" | "folder" | "label";
  readonly name: string;
  readonly shortened: boolean;
  readonly cluster: number;
  readonly size: number;
}

/** A long name is stored in numbered parts, last part first, right before its short entry. */
interface LongName {
  readonly text: string;
  readonly part: number;
  readonly checksum: number;
}

export function parseFatFolder(bytes: Uint8Array, isFat32: boolean): FatRecord[] {
  const records: FatRecord[] = [];
  let longName: LongName | undefined;
  for (let at = 0; at + FAT_ENTRY_BYTES <= bytes.length && bytes[at] !== 0; at += FAT_ENTRY_BYTES) {
    const entry = bytes.subarray(at, at + FAT_ENTRY_BYTES);
    if (entry[0] === DELETED) {
      longName = undefined;
    } else if ((u8(entry, 11) & 0x3f) === ATTRIBUTES_LONG_NAME) {
      longName = addPart(longName, entry);
    } else {
      const record = toRecord(entry, longName, isFat32);
      if (record.name !== "." && record.name !== "..") records.push(record);
      longName = undefined;
    }
  }
  return records;
}

function addPart(soFar: LongName | undefined, entry: Uint8Array): LongName | undefined {
  const part = u8(entry, 0) & 0x1f;
  const checksum = u8(entry, 13);
  const text = utf16(entry, 1, 10, "little") + utf16(entry, 14, 12, "little") + utf16(entry, 28, 4, "little");
  if (u8(entry, 0) & FIRST_STORED_PART) return { text: text.split("\0")[0] ?? "", part, checksum };
  if (soFar?.part !== part + 1 || soFar.checksum !== checksum) return undefined;
  return { text: text + soFar.text, part, checksum };
}

function shortNameChecksum(entry: Uint8Array): number {
  return entry.subarray(0, 11).reduce((sum, byte) => (((sum & 1) << 7) + (sum >> 1) + byte) & 0xff, 0);
}

function toRecord(entry: Uint8Array, longName: LongName | undefined, isFat32: boolean): FatRecord {
  const attributes = u8(entry, 11);
  if (attributes & ATTRIBUTE_LABEL) {
    return { kind: "label", name: unpadded(latin1(entry, 0, 11)), shortened: false, cluster: 0, size: 0 };
  }
  // A tool that knows no long names leaves stale parts behind, which the checksum exposes.
  const hasLongName = longName?.part === 1 && longName.checksum === shortNameChecksum(entry);
  const shortName = [latin1(entry, 0, 8), latin1(entry, 8, 3)].map(unpadded).filter(Boolean).join(".");
  return {
    kind: attributes & ATTRIBUTE_FOLDER ? "folder" : "file",
    name: hasLongName ? longName.text : shortName,
    shortened: !hasLongName,
    cluster: u16(entry, 26) + (isFat32 ? u16(entry, 20) * 0x10000 : 0),
    size: u32(entry, 28),
  };
}
