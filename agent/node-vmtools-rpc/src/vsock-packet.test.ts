import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { bytesOf, recording } from "../../../test/fakes/vmware/recordings.ts";
import { VmtoolsError } from "./error.ts";
import { MAX_RECEIVE_BYTES } from "./link.ts";
import { encodeData, encodeHeartbeat, PacketReader } from "./vsock-packet.ts";

const PACKETS = recording("vsock-packets.jsonl").filter(({ hex }) => hex);

function read(stream, chunkBytes = Number.POSITIVE_INFINITY) {
  const reader = new PacketReader();
  const payloads = [];
  for (let at = 0; at < stream.length; ) {
    assert.ok(reader.space.length > 0 && reader.space.length <= MAX_RECEIVE_BYTES + 1024);
    const count = stream.copy(reader.space, 0, at, Math.min(at + chunkBytes, stream.length));
    at += count;
    payloads.push(reader.advance(count));
  }
  return payloads.filter(Boolean);
}

test("our packets are those of vmtoolsd, byte for byte", () => {
  const kept = PACKETS.filter(({ by, fastClose }) => by === "guest" && !fastClose);
  assert.ok(kept.length > 20);
  for (const { payload, hex } of kept) {
    assert.equal((payload ? encodeData(bytesOf(payload)) : encodeHeartbeat()).toString("hex"), hex);
  }
});

test("every recorded packet is read, however the stream is cut", () => {
  const stream = Buffer.from(PACKETS.map(({ hex }) => hex).join(""), "hex");
  const payloads = PACKETS.flatMap(({ payload }) => (payload ? [bytesOf(payload)] : []));
  for (const chunkBytes of [1, 3, 4, 17, 4096]) assert.deepEqual(read(stream, chunkBytes), payloads);
});

test("8 MiB is read, and more is refused by name", () => {
  assert.equal(read(encodeData(Buffer.alloc(MAX_RECEIVE_BYTES)))[0].length, MAX_RECEIVE_BYTES);
  for (const stream of [encodeData(Buffer.alloc(MAX_RECEIVE_BYTES + 1)), Buffer.from("ffffffff", "hex")]) {
    assert.throws(() => read(stream), { code: "too-large", message: /limit of 8 MiB/ });
  }
});

test("fuzz: a damaged stream gives payloads or the library's error", () => {
  const packet = fc.oneof(fc.constantFrom(...PACKETS.map(({ hex }) => Buffer.from(hex, "hex"))), fc.uint8Array());
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 4 });
  const outcomes = new Set();
  const check = (packets, changes, chunkBytes) => {
    const stream = Buffer.concat(packets);
    for (const [at, value] of changes) stream[at % stream.length] = value;
    try {
      for (const payload of read(stream, chunkBytes)) assert.ok(stream.includes(payload));
      outcomes.add("read");
    } catch (error) {
      assert.ok(error instanceof VmtoolsError, error);
      outcomes.add(error.code);
    }
  };
  const streams = fc.array(packet, { maxLength: 4 });
  fc.assert(fc.property(streams, damage, fc.integer({ min: 1, max: 64 }), check), { seed: 1, numRuns: 3000 });
  assert.deepEqual([...outcomes].sort(), ["lost", "read", "too-large"]);
});
