import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig } from "../../../test/fakes/machined/configs.ts";
import { DEFAULT_MAC } from "../../../test/fakes/machined/options.ts";
import { loopsOnNode } from "../../../test/rigs/loops.ts";
import { disc, diskOf, joined, OTHER_MAC } from "../../../test/rigs/members.ts";

// A link document stops Talos's default DHCP, so the agent keeps the leases of NICs that no metadata lists alive.

const version = "v1.12.6";
const LEASE = "10.9.0.7/24";
const FIRST = { name: "eth0", mac: DEFAULT_MAC, lease: { address: "100.64.0.50/24", gateway: "100.64.0.1" } };
const SECOND = { name: "eth1", mac: OTHER_MAC, lease: { address: LEASE } };
const NEEDS_DOCUMENT = disc(`eth0: {match: {macaddress: "${DEFAULT_MAC}"}, dhcp4: true, mtu: 1400}`, "");

for (const [fields, expected] of [
  ["mtu: 9000", [LEASE]],
  ["vlans: [{vlanId: 7}]", [LEASE]],
  ['addresses: ["2001:db8::5/64"]', [LEASE, "2001:db8::5/64"]],
  ["dhcp: false", []],
  ["ignore: true", []],
  ["addresses: [10.9.0.21/24]", ["10.9.0.21/24"]],
]) {
  const outcome = expected.includes(LEASE) ? "stays" : "ends";
  test(`a lease that the agent keeps alive ${outcome} when the user gives its NIC ${fields}`, async (t) => {
    const { node, settle } = await joined(t, { version, nics: [FIRST, SECOND] }, NEEDS_DOCUMENT);
    assert.equal(node.config.match(/kind: DHCPv4Config/g).length, 2);
    node.patchAsUser(`machine: {network: {interfaces: [{interface: eth1, ${fields}}]}}`);
    await settle();
    assert.deepEqual(node.addresses("eth1").sort(), expected);
  });
}

test("a NIC that has replaced another has its lease in the config before META lets go of it", async (t) => {
  const options = { version, platform: "metal" };
  const first = await joined(t, { ...options, config: baseConfig(), nics: [FIRST] }, NEEDS_DOCUMENT);
  const nics = [{ ...FIRST, mac: OTHER_MAC }];
  const { node, settle } = loopsOnNode(t, { ...options, ...diskOf(first.node), nics }, null);
  const seen = new Set();
  node.on("network", () => seen.add(`${node.addresses("eth0")}`));
  await settle();
  assert.deepEqual([...seen], [FIRST.lease.address]);
  assert.doesNotMatch(node.meta.get(0x0a), /linkName: eth0/);
});

for (const [release, platform] of [
  ["v1.11.1", "nocloud"],
  ["v1.12.6", "nocloud"],
  ["v1.12.6", "metal"],
]) {
  test(`${release} on ${platform}: a NIC that has replaced a leased one gets a lease beside the user's MTU`, async (t) => {
    const options = { version: release, platform };
    const config = baseConfig({ version: release, network: "interfaces: [{interface: eth0, mtu: 9000}]" });
    const first = await joined(t, { ...options, config, nics: [FIRST] }, NEEDS_DOCUMENT);
    const nics = [{ ...SECOND, name: "eth0" }];
    const { node, settle } = loopsOnNode(t, { ...options, ...diskOf(first.node), nics }, null);
    await settle();
    const writes = node.agentWrites.length;
    await settle();
    assert.deepEqual([node.addresses("eth0"), node.agentWrites.length], [[LEASE], writes]);
  });
}
