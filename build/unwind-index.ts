import { readFileSync, writeFileSync } from "node:fs";

const PT_GNU_EH_FRAME = 0x6474e550;
const DW_EH_PE_OMIT = 0xff;
/** A version, the encodings of the three fields that follow, and the first of them: where `.eh_frame` is. */
const HEADER_BYTES = 8;

/**
 * Blanks the search table of a 64-bit little-endian program's `.eh_frame_hdr`, which hardly compresses. The table is
 * optional: without it, a C++ exception is unwound by a slower search of `.eh_frame` itself.
 */
export function dropUnwindIndex(program: string): void {
  const elf = readFileSync(program);
  const [first, size, count] = [Number(elf.readBigUInt64LE(32)), elf.readUInt16LE(54), elf.readUInt16LE(56)];
  for (let index = 0; index < count; index++) {
    const segment = elf.subarray(first + index * size);
    if (segment.readUInt32LE(0) !== PT_GNU_EH_FRAME) continue;
    const [offset, length] = [Number(segment.readBigUInt64LE(8)), Number(segment.readBigUInt64LE(32))];
    // The encodings of the table's length and of its entries.
    elf.fill(DW_EH_PE_OMIT, offset + 2, offset + 4);
    elf.fill(0, offset + HEADER_BYTES, offset + length);
  }
  writeFileSync(program, elf);
}
