// Little-endian fields. Bytes past the end read as zero, so a short record fails a check instead of throwing.

export function u8(bytes: Uint8Array, at: number): number {
  return bytes[at] ?? 0;
}

export function u16(bytes: Uint8Array, at: number): number {
  return u8(bytes, at) + u8(bytes, at + 1) * 0x100;
}

export function u32(bytes: Uint8Array, at: number): number {
  return u16(bytes, at) + u16(bytes, at + 2) * 0x10000;
}

export function latin1(bytes: Uint8Array, at: number, length: number): string {
  return String.fromCharCode(...bytes.subarray(at, at + length));
}

export function utf16(bytes: Uint8Array, at: number, length: number, order: "big" | "little"): string {
  let text = "";
  for (let index = at; index + 1 < at + length; index += 2) {
    text += String.fromCharCode(
      order === "little" ? u16(bytes, index) : u8(bytes, index) * 0x100 + u8(bytes, index + 1),
    );
  }
  return text;
}

/** Writers pad fixed fields with spaces or with NULs. */
export function unpadded(text: string): string {
  return text.replaceAll("\0", " ").trim();
}

export function joinBytes(parts: readonly Uint8Array[]): Uint8Array {
  const joined = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let at = 0;
  for (const part of parts) {
    joined.set(part, at);
    at += part.length;
  }
  return joined;
}
