import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { encodeNicInfo, encodeNicInfoV2, MAX_SEND_BYTES } from "node-vmtools-rpc";
import { jailed, startToolsHost } from "../fakes/vmware/open-vm-tools.ts";
import { LEASED_NIC, startGuest } from "../fakes/vmware/rig.ts";
import { succeed } from "../rigs/scratch.ts";

const host = await startToolsHost({}, { after });
const reader = join(host.folder, "nic-info-reader");
succeed(["cc", "-Wall", "-Wextra", "-Werror", "test/fakes/vmware/nic-info-reader.c", "-ldl", "-o", reader]);

/** What the real library makes of it, line by line. */
async function decode(xdr: Buffer): Promise<string[]> {
  const file = join(host.folder, "message");
  writeFileSync(file, xdr);
  const { status, stdout, stderr } = await host.run(jailed(host, [reader, file]));
  assert.equal(status, 0, stderr);
  return stdout.split("\n");
}

const many = (length, make) => Array.from({ length }, (_, index) => make(index));
const mac = (n) => `00:50:56:aa:00:${(n + 1).toString(16).padStart(2, "0")}`;
const v4 = (n) => `10.0.${n >> 8}.${n & 255}`;
const v6 = (n) => `2001:db8::${(n + 1).toString(16)}`;
const name = (n) => String(n).padEnd(255, "n");

test("the shipped binary's report of a node with 17 NICs", async (t) => {
  const spare = many(15, (n) => ({ name: `eth${n + 1}`, mac: mac(n + 1) }));
  const last = { name: "eth16", mac: mac(16), lease: { address: "198.51.100.50/24" } };
  const guest = await startGuest(t, { nics: [LEASED_NIC, ...spare, last] });
  await guest.shows(["192.0.2.50/24"], ["198.51.100.50/24"], ...many(14, () => []));
  const { text } = guest.host.log.findLast((message) => message.text.startsWith("SetGuestInfo  10 "));
  const lines = await decode(Buffer.from(text.slice("SetGuestInfo  10 ".length), "latin1"));
  assert.deepEqual(lines.slice(0, 5), [
    "version 3",
    `nic ${LEASED_NIC.mac}`,
    "address 192.0.2.50/24 status 1",
    `nic ${last.mac}`,
    "address 198.51.100.50/24 status 1",
  ]);
  assert.equal(lines.filter((line) => line.startsWith("nic ")).length, 16);
  assert.ok(lines.includes("route 0.0.0.0/0 via 192.0.2.1 nic 0 metric 1024"));
  assert.ok(lines.includes("route 198.51.100.0/24 nic 1 metric 0"));
});

for (const [place, extra] of [
  ["at", 0],
  ["past", 1],
]) {
  test(`every list ${place} its limit arrives full`, async () => {
    const addresses = many(2048 + extra, (n) => ({ address: v4(n), prefix: 16 }));
    const xdr = encodeNicInfo({
      nics: many(16 + extra, (n) => ({ mac: mac(n), addresses: n === 15 ? addresses : [] })),
      routes: many(100 + extra, (n) => ({ destination: v4(n), prefix: 32, nicIndex: 15, metric: 2 ** 32 - 1 })),
      dns: { hostName: name(0), servers: many(16 + extra, v6), search: many(10 + extra, (n) => `${n}.example.com`) },
    });
    assert.deepEqual(await decode(xdr), [
      "version 3",
      ...many(16, (n) => `nic ${mac(n)}`),
      ...many(2048, (n) => `address ${v4(n)}/16 status 1`),
      ...many(100, (n) => `route ${v4(n)}/32 nic 15 metric 4294967295`),
      `host ${name(0)}`,
      ...many(16, (n) => `server ${v6(n)}`),
      ...many(10, (n) => `search ${n}.example.com`),
    ]);
  });
}

test("a message that is cut to 64 KiB has the first addresses of every NIC, and all the rest", async () => {
  const addresses = many(3000, (n) => ({ address: v6(n), prefix: 64, origin: 4, status: 2 }));
  const xdr = encodeNicInfo({
    nics: many(16, (n) => ({ mac: mac(n), addresses })),
    routes: many(100, (n) => ({ destination: "::", prefix: 0, nextHop: v6(n), nicIndex: n % 16, metric: n })),
    dns: { hostName: `${name(0)}n`, domainName: name(1), servers: [], search: many(10, name) },
  });
  assert.ok(MAX_SEND_BYTES - 64 < xdr.length && xdr.length <= MAX_SEND_BYTES - 17, `${xdr.length} bytes`);
  const lines = await decode(xdr);
  const first = many(75, (n) => `address ${v6(n)}/64 origin 4 status 2`);
  for (const line of many(16, (n) => lines.indexOf(`nic ${mac(n)}`))) {
    assert.deepEqual(lines.slice(line + 1, line + 76), first);
  }
  assert.deepEqual(lines.slice(-111), [
    ...many(100, (n) => `route ::/0 via ${v6(n)} nic ${n % 16} metric ${n}`),
    `domain ${name(1)}`,
    ...many(10, (n) => `search ${name(n)}`),
  ]);
});

test("version 2, past its limits", async () => {
  const addresses = [{ address: v6(0), prefix: 64 }, ...many(64, (n) => ({ address: v4(n), prefix: 16 }))];
  const nics = many(17, (n) => ({ mac: mac(n), addresses: n === 15 ? addresses : [] }));
  assert.deepEqual(await decode(encodeNicInfoV2({ nics, routes: [] })), [
    "version 2",
    ...many(16, (n) => `nic ${mac(n)}`),
    `address ${v6(0)}/64 family 1`,
    ...many(63, (n) => `address ${v4(n)}/16 family 0`),
  ]);
});

test("the real decoder does reject a seventeenth NIC", async () => {
  const [none, full] = [0, 16].map((count) =>
    encodeNicInfo({ nics: many(count, (n) => ({ mac: mac(n), addresses: [] })), routes: [] }),
  );
  const nicBytes = (full.length - none.length) / 16;
  const overfull = Buffer.concat([full.subarray(0, 12 + nicBytes), full.subarray(12)]);
  overfull.writeUInt32BE(17, 8);
  assert.deepEqual(await decode(overfull), ["rejected"]);
});
