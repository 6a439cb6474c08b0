import { bytesOfIp, type Ip } from "../../model/address.ts";

// The parts of a routing message, as rtnetlink(7) describes them. Both of our architectures are little-endian.

const ATTRIBUTE_HEADER = 4;
/** The two top bits of an attribute's type are flags. */
const TYPE_BITS = 0x3fff;

/** Messages and attributes start at multiples of four bytes. */
export function aligned(length: number): number {
  return (length + 3) & ~3;
}

export function u16(value: number): Buffer {
  const bytes = Buffer.alloc(2);
  bytes.writeUInt16LE(value);
  return bytes;
}

export function u32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(value);
  return bytes;
}

export function text(value: string): Buffer {
  return Buffer.from(`${value}\0`);
}

export function ipBytes(ip: Ip): Buffer {
  return Buffer.from(bytesOfIp(ip));
}

export function attribute(type: number, ...parts: Buffer[]): Buffer {
  const length = parts.reduce((sum, part) => sum + part.length, ATTRIBUTE_HEADER);
  return Buffer.concat([u16(length), u16(type), ...parts], aligned(length));
}

/** The attributes in `bytes`, by type. */
export function readAttributes(bytes: Buffer = Buffer.alloc(0)): Map<number, Buffer> {
  const found = new Map<number, Buffer>();
  for (let at = 0; at + ATTRIBUTE_HEADER <= bytes.length; ) {
    const length = Math.max(ATTRIBUTE_HEADER, bytes.readUInt16LE(at));
    found.set(bytes.readUInt16LE(at + 2) & TYPE_BITS, bytes.subarray(at + ATTRIBUTE_HEADER, at + length));
    at += aligned(length);
  }
  return found;
}

/** AF_INET and AF_INET6. */
export const ADDRESS_FAMILY = { 4: 2, 6: 10 } as const;
