import assert from "node:assert/strict";
import { SocketAddress } from "node:net";
import { test } from "node:test";
import fc from "fast-check";
import { decodeNicInfo } from "../../../test/fakes/vmware/guest-facts.ts";
import { recording, recordingNames } from "../../../test/fakes/vmware/recordings.ts";
import { encodeNicInfo, MAX_SEND_BYTES, NIC_INFO_LIMITS } from "./index.ts";

const MAC = "00:50:56:aa:bb:01";
const many = (length, make) => Array.from({ length }, (_, index) => make(index));
const v6 = (index) => ({ address: `2001:db8::${(index + 1).toString(16)}`, prefix: 64 });

for (const name of recordingNames(/^nicinfo-.*\.json$/)) {
  test(`${name}: the bytes are those of vmtoolsd`, () => {
    const { decoded, xdrHex } = recording(name);
    const xdr = encodeNicInfo({
      nics: decoded.nics.map(({ mac, ips }) => ({ mac, addresses: ips.map((ip) => ({ ...ip, origin: undefined })) })),
      routes: decoded.routes.map((route) => ({
        ...route,
        destination: route.destination.address,
        nextHop: route.nextHop?.address,
      })),
      dns: { ...decoded.dns, servers: decoded.dns.servers.map(({ address }) => address) },
    });
    assert.equal(xdr.toString("hex"), xdrHex);
  });
}

test("the limits are the greatest values that the real decoder accepted", () => {
  const accepted = recording("nicinfo-limits.jsonl").filter((row) => row.accepted);
  assert.deepEqual(
    Object.values(NIC_INFO_LIMITS),
    accepted.map((row) => Object.values(row)[0]),
  );
});

test("what cannot be sent is dropped before the lists are cut", () => {
  const route = (nicIndex) => ({ destination: "0.0.0.0", prefix: 0, nicIndex, metric: 1 });
  const { nics, routes, dns } = decodeNicInfo(
    encodeNicInfo({
      nics: many(17, () => ({ mac: MAC, addresses: [] })),
      routes: [...many(100, () => route(16)), ...many(101, () => route(15))],
      dns: {
        hostName: "h".repeat(256),
        servers: many(17, () => "192.0.2.53"),
        search: [...many(10, () => "é".repeat(128)), ...many(11, () => "example.com")],
      },
    }),
  );
  assert.deepEqual([nics.length, dns.servers.length, dns.hostName], [16, 16, undefined]);
  assert.deepEqual(
    routes.map(({ nic }) => nic),
    many(100, () => 15),
  );
  assert.deepEqual(
    dns.search,
    many(10, () => "example.com"),
  );
});

test("a crowded NIC fills the message without costing another its address", () => {
  const xdr = encodeNicInfo({
    nics: [many(5000, v6), [v6(0)]].map((addresses) => ({ mac: MAC, addresses })),
    routes: [],
  });
  const spare = MAX_SEND_BYTES - "SetGuestInfo  10 ".length - xdr.length;
  assert.ok(spare >= 0 && spare < 40, `${spare} bytes to spare`);
  assert.deepEqual(
    decodeNicInfo(xdr).nics.map(({ addresses }) => addresses[0]),
    many(2, () => "2001:db8::1/64"),
  );
});

test("every spelling of an address keeps its meaning, and nothing else passes for one", () => {
  const sent = (address) =>
    decodeNicInfo(encodeNicInfo({ nics: [], routes: [], dns: { servers: [address], search: [] } })).dns.servers[0];
  const same = (address) =>
    sent(address) === new SocketAddress({ address, family: address.includes(":") ? "ipv6" : "ipv4" }).address;
  fc.assert(fc.property(fc.oneof(fc.ipV4(), fc.ipV6()), same), { seed: 1, numRuns: 1000 });
  assert.equal(sent("fe80::1%eth0"), "fe80::1");
  for (const text of [
    "",
    "1.2.3",
    "1.2.3.256",
    "192.0.2.1/24",
    "1::2::3",
    ":::",
    "1:2:3:4:5:6:7",
    "g::",
    "1.2.3.4::",
  ]) {
    assert.throws(() => sent(text), /not an IP address/, text);
  }
});
