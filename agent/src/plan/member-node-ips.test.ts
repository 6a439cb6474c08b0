import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig } from "../../../test/fakes/machined/configs.ts";
import { DEFAULT_MAC } from "../../../test/fakes/machined/options.ts";
import { Status } from "../../../test/fakes/machined/status.ts";
import { loopsOnNode } from "../../../test/rigs/loops.ts";
import {
  disc,
  diskOf,
  IP,
  inMode,
  joined,
  OTHER_MAC,
  SECOND_LEASE,
  STATIC,
  WITH_DHCP,
  watchIdentity,
} from "../../../test/rigs/members.ts";

// A member keeps its node IP, and the record follows only a choice of Talos's that lasts.

test("an address that the node has joined without does not become its node IP", async (t) => {
  const nics = [
    { name: "eth0", mac: DEFAULT_MAC },
    { name: "eth1", mac: OTHER_MAC, lease: { address: "203.0.113.7/24" } },
  ];
  const { node, api, clock, settle } = loopsOnNode(t, { config: baseConfig(), platform: "metal", nics }, disc());
  node.fillMeta();
  api.failNext("ApplyConfiguration", Status.invalidArgument);
  await settle();
  node.finishBoot();
  await clock.advance(11 * 60_000);
  assert.deepEqual([node.nodeIp, node.addresses("eth0")], ["203.0.113.7", [`${IP}/24`]]);
});

for (const platform of ["nocloud", "metal"]) {
  for (const mode of ["apply", "keep-config"]) {
    test(`a DHCP client that is added to a member brings neither name nor node IP: ${platform}, ${mode}`, async (t) => {
      const config = baseConfig({ network: "interfaces: [{interface: eth1, dhcp: false}]", documents: inMode(mode) });
      const options = { platform, nics: SECOND_LEASE };
      const first = await joined(t, { ...options, config }, disc(STATIC, ""));
      const { node, settle } = loopsOnNode(t, { ...options, ...diskOf(first.node) }, disc(WITH_DHCP, ""));
      const seen = watchIdentity(node);
      const { state } = await settle();
      node.finishBoot();
      await settle();
      if (platform === "metal") node.applyAsUser(config);
      await settle();
      assert.deepEqual(
        seen().filter((identity) => /leased|10\.9/.test(identity)),
        [],
      );
      const expected = mode === "apply" ? ["applied", ["10.9.0.7/24"]] : ["degraded", []];
      assert.deepEqual([state, node.addresses("eth1")], expected);
    });
  }
}

test("the record does not follow the node IP of a try", async (t) => {
  const { node, settle } = await joined(t);
  node.patchAsUser("machine: {network: {interfaces: [{interface: eth0, addresses: [10.9.0.21/24]}]}}", "try", 60_000);
  await settle();
  assert.equal(node.nodeIp, "10.9.0.21");
  assert.match(node.meta.get(0x0e), /"nodeIps":\["192\.0\.2\.21"\]/);
});

test("an address that was yielded when the node joined does not become its node IP when it returns", async (t) => {
  const nics = SECOND_LEASE.map(({ name, mac }) => ({ name, mac }));
  const both = disc(`${STATIC}, eth1: {match: {macaddress: "${OTHER_MAC}"}, addresses: [198.51.100.21/24]}`);
  const config = baseConfig({ network: 'interfaces: [{interface: eth0, addresses: ["2001:db8::5/64"]}]' });
  const { node, settle } = await joined(t, { config, nics }, both);
  node.applyAsUser(baseConfig());
  await settle();
  assert.deepEqual([node.nodeIp, node.addresses("eth0")], ["198.51.100.21", [`${IP}/24`]]);
});

test("the record keeps a node IP of the user's while a whole config has taken our bridge from under it", async (t) => {
  const nics = [{ name: "eth0", mac: DEFAULT_MAC, lease: { address: "100.64.0.50/24" } }];
  const bridged = disc(`eth0: {}}\nbridges: {br0: {interfaces: [eth0], addresses: [${IP}/24]}`);
  const { node, settle } = await joined(t, { nics }, bridged);
  const renumbered = baseConfig({ network: "interfaces: [{interface: br0, addresses: [192.0.2.220/24]}]" });
  node.applyAsUser(renumbered);
  await settle();
  const writes = node.metaWrites.length;
  node.applyAsUser(renumbered);
  await settle();
  assert.deepEqual([node.nodeIp, node.metaWrites.slice(writes)], ["192.0.2.220", []]);
});

for (const subnets of [`${IP}`, `"!192.0.2.0/24", ${IP}/32`, `0.0.0.0/0, "!10.9.0.7"`]) {
  test(`the record has the node IP that Talos takes from the subnets ${subnets}`, async (t) => {
    const config = baseConfig().replace("    kubelet:\n", `$&        nodeIP: {validSubnets: [${subnets}]}\n`);
    const { node } = await joined(t, { config, nics: SECOND_LEASE });
    assert.equal(node.nodeIp, IP);
    assert.match(node.meta.get(0x0e), /"nodeIps":\["192\.0\.2\.21"\]/);
  });
}

test("a lease on a NIC that was the user's when the node joined does not become its node IP", async (t) => {
  const config = baseConfig({ network: 'interfaces: [{interface: eth1, addresses: ["2001:db8::5/64"]}]' });
  const { node, settle } = await joined(t, { config, nics: SECOND_LEASE }, disc(WITH_DHCP));
  node.applyAsUser(baseConfig({ network: "interfaces: [{interface: eth1, dhcp: false}]" }));
  await settle();
  assert.deepEqual([node.nodeIp, node.addresses("eth1")], [IP, ["10.9.0.7/24"]]);
});

test("a member is degraded while its node IP is on a bridge that has lost its NIC", async (t) => {
  const bridged = disc(`eth0: {}}\nbridges: {br0: {interfaces: [eth0], addresses: [${IP}/24]}`);
  const { node, clock, settle } = await joined(t, {}, bridged);
  node.applyAsUser(node.config.replace(new RegExp(`^( +- )${IP}/24$`, "m"), "$1192.0.2.230/24"));
  await settle();
  node.patchAsUser("machine: {network: {interfaces: [{interface: eth0, ignore: true}]}}");
  await clock.advance(10_000);
  const { state, cause } = await settle();
  assert.equal(state, "degraded");
  assert.match(cause, /its node IP 192\.0\.2\.230: no NIC is under its link/);
});

test("the record does not follow Talos to a VIP, which would be missed once it moves on", async (t) => {
  const { node, clock, settle } = await joined(t);
  node.addForeign({ addresses: [{ link: "eth0", address: "192.0.2.11/32" }] });
  await settle();
  assert.equal(node.nodeIp, "192.0.2.11");
  await clock.advance(60_000);
  assert.match(node.meta.get(0x0e), /"nodeIps":\["192\.0\.2\.21"\]/);
});

for (const [mode, nodeIp] of [
  ["no-reboot", IP],
  ["try", "198.51.100.9"],
]) {
  test(`under keep-config, the node IP is ${nodeIp} once an apply (${mode}) took the one that kept ours out`, async (t) => {
    const documents = inMode("keep-config");
    const config = baseConfig({ network: "interfaces: [{interface: eth1, addresses: [198.51.100.9/24]}]", documents });
    const options = { platform: "metal", nics: SECOND_LEASE.map(({ name, mac }) => ({ name, mac })) };
    const first = await joined(t, { ...options, config }, null);
    const { node, clock, settle } = loopsOnNode(t, { ...options, ...diskOf(first.node), running: true }, disc());
    assert.match((await settle()).cause, /192\.0\.2\.21 is left out/);
    node.applyAsUser(baseConfig({ documents }), mode, 30_000);
    await clock.advance(60_000);
    assert.deepEqual([node.nodeIp, node.addresses().length], [nodeIp, 1]);
  });
}
