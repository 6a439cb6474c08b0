import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { StreamDecoder } from "./grpc-frames.ts";

const framed = (body) => Buffer.concat([Buffer.from([0, 0, 0, body.length >> 8, body.length & 255]), body]);

test("messages come out whole, wherever the stream is cut", () => {
  const bodies = fc.array(fc.uint8Array({ maxLength: 300, size: "max" }), { maxLength: 6 });
  const property = fc.property(bodies, fc.infiniteStream(fc.nat(40)), (sent, sizes) => {
    const stream = Buffer.concat(sent.map(framed));
    const decoder = new StreamDecoder(300);
    const received = [];
    for (let at = 0; at < stream.length; ) {
      const chunk = stream.subarray(at, at + sizes.next().value);
      received.push(...decoder.write(chunk));
      at += chunk.length;
    }
    assert.deepEqual(received, sent.map(framed));
  });
  fc.assert(property, { seed: 1, examples: [[[new Uint8Array(), new Uint8Array()], [10].values()]] });
});

test("a message past the limit is refused by its header", () => {
  assert.throws(() => new StreamDecoder(3).write(framed(Buffer.alloc(4)).subarray(0, 5)), RangeError);
});
