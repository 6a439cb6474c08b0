import assert from "node:assert/strict";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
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
  const rig = await startNode(t);
  const { qga } = await serveQemu(rig);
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

  await t.test("the kernel's counters have the same names and units", async () => {
    const copyCounters = () => {
      for (const file of ["proc/stat", "proc/diskstats"]) rig.root.write(file, readFileSync(`/${file}`));
    };
    const numbersOf = ({ stats, ...fields }) => ({ ...fields, ...stats });
    for (const command of ["guest-get-cpustats", "guest-get-diskstats"]) {
      // The counters run on, so qemu-ga's have to lie between two readings of ours.
      copyCounters();
      const before = (await qga.call(command)).map(numbersOf);
      const theirs = (await real.call(command)).map(numbersOf);
      copyCounters();
      const after = (await qga.call(command)).map(numbersOf);
      assert.equal(before.length, theirs.length);
      theirs.forEach((row, index) => {
        assert.deepEqual(Object.keys(before[index]).sort(), Object.keys(row).sort());
        // These two can fall, and the kernel moves time between the third and `iowait`.
        for (const [key, value] of Object.entries(row).filter(
          ([key]) => !["ios-pgr", "iowait", "idle"].includes(key),
        )) {
          assert.ok(before[index][key] <= value && value <= after[index][key], `${command}: ${key}`);
        }
      });
    }
  });

  await t.test("the memory blocks are the same", async () => {
    mkdirSync(join(rig.root.path, "sys/devices/system"), { recursive: true });
    symlinkSync("/sys/devices/system/memory", join(rig.root.path, "sys/devices/system/memory"));
    const blocks = async (client) =>
      (await client.call("guest-get-memory-blocks")).map((block) => `${block["phys-index"]} ${block.online}`).sort();
    assert.deepEqual(await blocks(qga), await blocks(real));
    const size = async (client) => (await client.ask("guest-get-memory-block-info")).return;
    assert.deepEqual(await size(qga), await size(real));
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
