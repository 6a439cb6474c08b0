import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { noise } from "../../../../../test/generators/qemu-noise.ts";
import { stalledNode } from "../../../../../test/rigs/qemu-context.ts";
import { Session } from "../session.ts";

const FUZZ = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 1000) };
const { dispatch, clock } = stalledNode();
const RESET_AND_SYNC = '\xff{"execute":"guest-sync-delimited","arguments":{"id":7}}';
const ping = (id) => `{"execute":"guest-ping","id":${id}}`;
const anyBytes = fc.uint8Array({ maxLength: 200 }).map((bytes) => Buffer.from(bytes).toString("latin1"));

function repliesTo(...writes: string[]): string {
  let replies = "";
  const session = new Session(dispatch, clock, (text) => (replies += text));
  for (const text of writes) session.receive(text);
  return replies;
}

test("after any input, a reset and a sync are answered, and each reply is one line of ASCII JSON", () => {
  const recovers = fc.property(fc.oneof(noise, anyBytes), (input) => {
    const lines = repliesTo(input, RESET_AND_SYNC).split("\n");
    assert.deepEqual(lines.splice(-2), ['\xff{"return": 7}', ""]);
    for (const line of lines) {
      assert.match(line, /^\xff?\{[ -~]*\}$/);
      const reply = JSON.parse(line.replace("\xff", ""));
      assert.notEqual("return" in reply, "error" in reply);
    }
  });
  fc.assert(recovers, FUZZ);
});

// Byte by byte, nothing can match the pattern for plain requests, so this also holds that to the full parser.
test("the replies do not depend on where the writes end", () => {
  const same = fc.property(noise, fc.nat(200), (input, at) => {
    const whole = repliesTo(input, RESET_AND_SYNC);
    assert.equal(repliesTo(...input, RESET_AND_SYNC), whole);
    assert.equal(repliesTo(input.slice(0, at), input.slice(at), RESET_AND_SYNC), whole);
  });
  fc.assert(same, FUZZ);
});

test("any JSON value comes back as the id", () => {
  const echoed = fc.property(fc.jsonValue({ stringUnit: "grapheme" }), (value) => {
    const id = JSON.stringify(value);
    assert.equal(JSON.stringify(JSON.parse(repliesTo(Buffer.from(ping(id)).toString("latin1"))).id), id);
  });
  fc.assert(echoed, FUZZ);
});

test("a sync gives back every 64-bit integer exactly, and refuses any other", () => {
  const exact = fc.property(fc.bigInt(-(2n ** 64n), 2n ** 64n), fc.bigInt(0n, 64n), (number, shift) => {
    const id = number >> shift;
    const reply = repliesTo(`{"execute":"guest-sync","arguments":{"id":${id}}}`);
    if (BigInt.asIntN(64, id) === id) assert.equal(reply, `{"return": ${id}}\n`);
    else assert.match(reply, /expected: integer/);
  });
  fc.assert(exact, { ...FUZZ, examples: [2n ** 63n - 1n, 2n ** 63n, -(2n ** 63n)].map((id) => [id, 0n]) });
});

for (const [what, id, limit] of [
  ["a long string", `"${"x".repeat(2 ** 21)}"`, "1 MiB"],
  ["a long number", "1".repeat(2 ** 21), "1 MiB"],
  ["a long keyword", "t".repeat(2 ** 21), "1 MiB"],
  ["blanks", `${" ".repeat(2 ** 21)}1`, "1 MiB"],
  ["many values", `[${"{},".repeat(40_000)}1]`, "100000 JSON tokens"],
]) {
  test(`a request that is too large for ${what} gets one refusal, and the next is answered`, () => {
    const [refusal, ...rest] = repliesTo(...(ping(id) + ping(1)).match(/.{1,4096}/g)).split("\n");
    assert.equal(JSON.parse(refusal).error.desc, `The request exceeds the limit of ${limit}`);
    assert.deepEqual(rest, ['{"return": {}, "id": 1}', ""]);
  });
}
