import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { noise } from "../generators/qemu-noise.ts";
import { startQemuGa } from "../peers/qemu-ga.ts";
import { QemuClient } from "../rigs/qemu-client.ts";
import { serveQemu, startNode } from "../rigs/qemu-rig.ts";

/** Without the wording of errors. qemu-ga prints a float that overflowed as `inf`, which is no JSON. */
function meaning(replies) {
  const lines = replies.replace(/, "desc": .*\}\}$/gm, "}}").replace(/(?<=[ [-])inf(?=[,\]}])/g, "1e999");
  return lines.split("\n").map((line) => line && [line.startsWith("\xff"), JSON.parse(line.replace("\xff", ""))]);
}

test("beside the real qemu-ga", async (t) => {
  const peer = await startQemuGa();
  t.after(peer.stop);
  const real = await QemuClient.connect(peer.socket);
  const { qga } = await serveQemu(await startNode(t));
  const both = (input) =>
    Promise.all(
      [qga, real].map((client) => {
        client.send(`${input}\xff`);
        return client.sync();
      }),
    );

  await t.test("damaged input gives the same replies, error classes and ids", async () => {
    const agree = fc.asyncProperty(noise, async (input) => {
      const [ours, theirs] = await both(input);
      assert.deepEqual(meaning(ours), meaning(theirs));
    });
    await fc.assert(agree, { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 5000) });
  });

  await t.test("where the recordings are silent, the bytes are the same", async () => {
    const ping = (id) => `{"execute":"guest-ping","id":${id}}`;
    const ids = String.raw`01 - 1. 1e 1e+ 0e1 1-2 -0 tru NaN "\u0000" "\ud83d" "\uffff" '\'"' "\/" [1,] {1:2} [[],{}]`;
    for (const input of [
      ...ids.split(" ").map(ping),
      ping(`${"[".repeat(1023)}${"]".repeat(1023)}`),
      ping('"\x7f"'),
      ping('"\t"'),
      `\xef\xbb\xbf${ping(1)}`,
      '{"execute":""}',
      '{"execute":"guest-file-open"}',
      '{"execute":"guest-sync","arguments":{"id":1,"id":2}}',
      '{"execute":"guest-get-osinfo","arguments":{"all":true},"id":1}',
    ]) {
      const [ours, theirs] = await both(input);
      assert.equal(ours, theirs, input);
    }
  });
});
