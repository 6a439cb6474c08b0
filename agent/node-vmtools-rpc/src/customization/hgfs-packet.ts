// The two headers of an HGFS packet, from open-vm-tools, lib/include/hgfsProto.h. All is little-endian and unpadded.

export const STATUS = {
  ok: 0,
  noSuchFile: 1,
  badHandle: 2,
  protocol: 7,
  denied: 8,
  full: 12,
  unsupported: 13,
  staleSession: 17,
} as const;

const OLD_HEADER_BYTES = 8;
const NEW_HEADER_BYTES = 52;
/** Stands where the old header has its operation. */
const NEW_HEADER_MARK = 255;
const REPLY_FLAG = 2;
/** The bodies of earlier operations begin with the old header, even under the new one. */
const FIRST_V3_OPERATION = 24;

export interface Request {
  readonly id: number;
  readonly operation: number;
  /** Only the new header has one. */
  readonly session?: bigint;
  readonly body: Buffer;
}

/** Undefined if the packet is shorter than its header. */
export function readRequest(packet: Buffer): Request | undefined {
  if (packet.length < OLD_HEADER_BYTES) return undefined;
  if (packet.readUInt32LE(4) !== NEW_HEADER_MARK) {
    return { id: packet.readUInt32LE(0), operation: packet.readUInt32LE(4), body: packet.subarray(OLD_HEADER_BYTES) };
  }
  if (packet.length < NEW_HEADER_BYTES) return undefined;
  const operation = packet.readUInt32LE(20);
  const start = Math.max(NEW_HEADER_BYTES, packet.readUInt32LE(12)) + paddingOf(operation);
  return { id: packet.readUInt32LE(16), operation, session: packet.readBigUInt64LE(36), body: packet.subarray(start) };
}

/** A reply has the header of its request. An error has no body. */
export function writeReply({ id, operation, session }: Request, result: Buffer | number): Buffer {
  const [status, body] = typeof result === "number" ? [result, Buffer.alloc(0)] : [STATUS.ok, result];
  if (session === undefined) return Buffer.concat([words(id, status), body]);
  const header = Buffer.alloc(NEW_HEADER_BYTES + (status === STATUS.ok ? paddingOf(operation) : 0));
  const size = header.length + body.length;
  words(1, NEW_HEADER_MARK, size, NEW_HEADER_BYTES, id, operation, status, REPLY_FLAG, status).copy(header);
  header.writeBigUInt64LE(session, 36);
  return Buffer.concat([header, body]);
}

export function words(...values: readonly number[]): Buffer {
  const bytes = Buffer.alloc(values.length * 4);
  for (const [index, value] of values.entries()) bytes.writeUInt32LE(value, index * 4);
  return bytes;
}

function paddingOf(operation: number): number {
  return operation < FIRST_V3_OPERATION ? OLD_HEADER_BYTES : 0;
}
