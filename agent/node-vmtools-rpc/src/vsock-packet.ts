import { VmtoolsError } from "./error.ts";
import { MAX_RECEIVE_BYTES, tooLarge } from "./link.ts";

// A packet is its length and a list of fields. Numbers are from open-vm-tools, lib/include/dataMap.h and
// lib/include/vmware/guestrpc/tclodefs.h.
const Kind = { integer: 1, bytes: 2 };
const Field = { type: 1, payload: 2 };
const Type = { data: 1, heartbeat: 2 };

/** Room for the fields around a payload of the greatest size. */
const MAX_BODY_BYTES = MAX_RECEIVE_BYTES + 1024;

function packet(words: readonly number[], payload: Uint8Array): Buffer {
  const head = Buffer.alloc(4 + words.length * 4);
  let at = head.writeUInt32BE(words.length * 4 + payload.length);
  for (const word of words) at = head.writeUInt32BE(word, at);
  return Buffer.concat([head, payload]);
}

// An integer has 64 bits, with the low word first.
export function encodeData(payload: Uint8Array): Buffer {
  return packet([Kind.integer, Field.type, Type.data, 0, Kind.bytes, Field.payload, payload.length], payload);
}

export function encodeHeartbeat(): Buffer {
  return packet([Kind.integer, Field.type, Type.heartbeat, 0], new Uint8Array(0));
}

function malformed(): VmtoolsError {
  return new VmtoolsError("lost", "the host sent a malformed vsock packet");
}

/** The type field is not consulted, as hosts leave it out. A heartbeat has no payload. */
function payloadOf(body: Buffer): Buffer | undefined {
  let payload: Buffer | undefined;
  for (let at = 0; at < body.length; ) {
    if (at + 12 > body.length) throw malformed();
    const kind = body.readUInt32BE(at);
    if (kind !== Kind.integer && kind !== Kind.bytes) throw malformed();
    const end = at + 12 + (kind === Kind.bytes ? body.readUInt32BE(at + 8) : 4);
    if (end > body.length) throw malformed();
    if (kind === Kind.bytes && body.readUInt32BE(at + 4) === Field.payload) payload = body.subarray(at + 12, end);
    at = end;
  }
  if (payload !== undefined && payload.length > MAX_RECEIVE_BYTES) throw tooLarge(payload.length);
  return payload;
}

/** Gathers packets from a stream: read into `space`, then say how much came. */
export class PacketReader {
  readonly #header = Buffer.alloc(4);
  #target = this.#header;
  #filled = 0;

  /** Never empty, and never reaches into the next packet. */
  get space(): Buffer {
    return this.#target.subarray(this.#filled);
  }

  /** Returns a payload if these bytes completed a packet that has one. */
  advance(count: number): Buffer | undefined {
    this.#filled += count;
    if (this.#filled < this.#target.length) return undefined;
    const full = this.#target;
    this.#filled = 0;
    this.#target = this.#header;
    if (full !== this.#header) return payloadOf(full);
    const size = full.readUInt32BE();
    if (size > MAX_BODY_BYTES) throw tooLarge(size);
    if (size > 0) this.#target = Buffer.alloc(size);
    return undefined;
  }
}
