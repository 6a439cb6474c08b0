import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig, settingsDocument } from "../../../test/fakes/machined/configs.ts";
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

test("a pin on a lease stays when the lease's loss shows before the config that caused it", async (t) => {
  const documents = [settingsDocument("GUEST_AGENT_PIN_NODE_IP=true")];
  const nics = [{ name: "eth0", mac: DEFAULT_MAC, lease: { address: "100.64.0.50/24", gateway: "100.64.0.1" } }];
  const { node, clock, settle } = await joined(t, { stateConfig: baseConfig({ documents }), nics });
  await clock.advance(60_000);
  assert.deepEqual(node.pins, ["100.64.0.50/32"]);
  const release = node.store.config.holdEvents();
  node.applyAsUser(baseConfig({ network: "interfaces: [{interface: eth0, mtu: 1400}]", documents }));
  await clock.advance(300);
  release();
  await settle();
  assert.deepEqual([node.pins, node.nodeIp], [["100.64.0.50/32"], "100.64.0.50"]);
});

test("the record does not follow the node IP of a try", async (t) => {
  const { node, settle } = await joined(t);
  node.patchAsUser("machine: {network: {interfaces: [{interface: eth0, addresses: [10.9.0.21/24]}]}}", "try", 60_000);
  await settle();
  assert.equal(node.nodeIp, "10.9.0.21");
  assert.match(node.meta.get(0x0e), /"nodeIps":\["192\.0\.2\.21"\]/);
});

test("a pin on a lease stays while its NIC is late, and follows a new lease while another NIC is", async (t) => {
  const nics = SECOND_LEASE.map((nic, index) => ({
    ...nic,
    lease: { address: `100.64.${index}.50/24`, gateway: `100.64.${index}.1` },
  }));
  const client = (mac, metric) =>
    `{match: {macaddress: "${mac}"}, dhcp4: true, dhcp4-overrides: {route-metric: ${metric}}}`;
  const files = disc(`eth0: ${client(DEFAULT_MAC, 200)}, eth1: ${client(OTHER_MAC, 100)}`);
  const first = await joined(t, { nics }, files);
  first.node.patchAsUser(settingsDocument("GUEST_AGENT_PIN_NODE_IP=true"));
  await first.settle();
  const pinsWith = async (present) => {
    const { node, clock } = loopsOnNode(t, { ...diskOf(first.node), nics: present }, files);
    await clock.advance(120_000);
    return node.pins;
  };
  assert.deepEqual(await pinsWith([nics[1]]), ["100.64.0.50/32"]);
  const renewed = { ...nics[0], lease: { ...nics[0].lease, address: "100.64.0.60/24" } };
  assert.deepEqual(await pinsWith([renewed]), ["100.64.0.60/32"]);
});

test("a pin that has had to move to an added address stays there", async (t) => {
  const config = baseConfig({ network: "interfaces: [{interface: eth1, addresses: [198.51.100.9/24]}]" });
  const nics = SECOND_LEASE.map(({ name, mac }) => ({ name, mac }));
  const first = await joined(t, { config, nics }, null);
  const { node, clock, settle } = loopsOnNode(t, { ...diskOf(first.node), nics, running: true }, disc());
  await settle();
  assert.deepEqual(node.pins, ["198.51.100.9/32"]);
  node.applyAsUser(baseConfig());
  await clock.advance(60_000);
  assert.deepEqual([node.pins, node.nodeIp], [[`${IP}/32`], IP]);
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

test("the record does not take a node IP that the config's pin has already ruled out", async (t) => {
  const nics = [{ name: "eth0", mac: DEFAULT_MAC }, SECOND_LEASE[1]];
  const pinned = baseConfig().replace("    kubelet:\n", "$&        nodeIP: {validSubnets: [192.0.2.0/24]}\n");
  const { node, clock, settle } = await joined(t, { config: pinned, nics });
  const writes = node.metaWrites.length;
  node.store.nodeIp.set("kubelet", { addresses: ["10.9.0.7"] });
  await clock.advance(300);
  node.reconcile();
  await settle();
  assert.deepEqual(node.metaWrites.slice(writes), []);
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

test("a refused pin is sent again, where the lease that calls for it is in force already", async (t) => {
  const config = baseConfig({ network: "interfaces: [{interface: eth1, dhcp: false}]" });
  const first = await joined(t, { config, nics: SECOND_LEASE }, disc(STATIC, ""));
  const { node, api, clock, settle } = loopsOnNode(
    t,
    { ...diskOf(first.node), nics: SECOND_LEASE },
    disc(WITH_DHCP, ""),
  );
  await settle();
  node.finishBoot();
  await settle();
  const other = await joined(t, { config, nics: SECOND_LEASE }, disc(WITH_DHCP, ""));
  api.failNext("ApplyConfiguration", Status.invalidArgument);
  node.applyAsUser(other.node.config);
  assert.match((await settle()).cause, /Talos refused the config/);
  await clock.advance(11 * 60_000);
  assert.deepEqual([node.nodeIp, node.addresses("eth1")], [IP, ["10.9.0.7/24"]]);
});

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

const PINNING = [settingsDocument("GUEST_AGENT_PIN_NODE_IP=true")];

test("the pin in an old copy of the config does not move the node IP", async (t) => {
  const nics = SECOND_LEASE.map(({ name, mac }) => ({ name, mac }));
  const onSecond = `eth1: {match: {macaddress: "${OTHER_MAC}"}, addresses: [198.51.100.21/24]}`;
  const old = await joined(t, { nics, config: baseConfig({ documents: PINNING }) }, disc(`${STATIC}, ${onSecond}`));
  const first = await joined(t, { nics }, disc(onSecond));
  const { node, kill, start, settle } = loopsOnNode(t, { ...diskOf(first.node), nics }, disc(`${STATIC}, ${onSecond}`));
  await settle();
  node.finishBoot();
  await settle();
  kill();
  node.applyAsUser(old.node.config.replace("PIN_NODE_IP=true", "PIN_NODE_IP=false"));
  start();
  await settle();
  assert.deepEqual([node.pins, node.nodeIp], [["198.51.100.21/32"], "198.51.100.21"]);
});

test("a pin goes back to the node IP after a try that renumbered the node", async (t) => {
  const nics = [{ name: "eth0", mac: DEFAULT_MAC, lease: { address: "192.0.2.100/24", gateway: "192.0.2.1" } }];
  const config = (more = "") =>
    baseConfig({ network: `interfaces: [{interface: eth0, dhcp: true${more}}]`, documents: PINNING });
  const { node, clock } = await joined(t, { nics, config: config() });
  node.applyAsUser(config(", addresses: [192.0.2.220/24]"), "try", 60_000);
  await clock.advance(11 * 60_000);
  assert.deepEqual([node.pins, node.nodeIp], [[`${IP}/32`], IP]);
});

test("a pin against an added lease stays on a member that has lost its record", async (t) => {
  const config = baseConfig({ network: "interfaces: [{interface: eth1, dhcp: false}]" });
  const first = await joined(t, { config, nics: SECOND_LEASE }, disc(STATIC));
  const second = await joined(t, { ...diskOf(first.node), nics: SECOND_LEASE }, disc(WITH_DHCP));
  const { node, settle } = loopsOnNode(
    t,
    { stateConfig: second.node.stateConfig, nics: SECOND_LEASE, holdConfig: true },
    null,
  );
  await settle();
  const release = node.store.nodeIp.holdEvents();
  node.acquireConfig();
  await settle();
  release();
  await settle();
  assert.deepEqual([node.pins, node.nodeIp], [[`${IP}/32`], IP]);
});

test("the record does not follow Talos to a VIP, which would be missed once it moves on", async (t) => {
  const { node, clock, settle } = await joined(t);
  node.addForeign({ addresses: [{ link: "eth0", address: "192.0.2.11/32" }] });
  await settle();
  assert.equal(node.nodeIp, "192.0.2.11");
  await clock.advance(60_000);
  assert.match(node.meta.get(0x0e), /"nodeIps":\["192\.0\.2\.21"\]/);
});

test("a node IP that moves for want of its pin under keep-config is missed, and is back under apply", async (t) => {
  const config = (mode) =>
    baseConfig({ documents: [settingsDocument(`GUEST_AGENT_MODE=${mode}`, "GUEST_AGENT_PIN_NODE_IP=true")] });
  const { node, clock, settle } = await joined(t, { config: config("apply"), platform: "metal", nics: SECOND_LEASE });
  assert.deepEqual(node.pins, [`${IP}/32`]);
  node.applyAsUser(config("keep-config"));
  await clock.advance(60_000);
  assert.equal(node.nodeIp, "10.9.0.7");
  assert.match((await settle()).cause, /lacks its node IP 192\.0\.2\.21: the config does not pin it/);
  node.applyAsUser(config("apply"));
  assert.deepEqual([(await settle()).state, node.nodeIp], ["applied", IP]);
});

test("a pin that is on record and never came into force gives way to the node IP", async (t) => {
  const config = baseConfig({ documents: [settingsDocument("GUEST_AGENT_PIN_NODE_IP=true")] });
  const { node, clock, kill, start, settle } = loopsOnNode(t, { config, nics: SECOND_LEASE }, disc());
  await settle();
  assert.deepEqual(node.pins, [`${IP}/32`]);
  kill();
  node.applyAsUser(config);
  node.applyAsUser(`${config}# staged\n`, "staged");
  node.finishBoot();
  start();
  await clock.advance(60_000);
  assert.equal(node.nodeIp, "10.9.0.7");
  const next = loopsOnNode(t, { ...diskOf(node), nics: SECOND_LEASE }, disc());
  await next.clock.advance(60_000);
  assert.deepEqual([next.node.pins, next.node.nodeIp], [["10.9.0.7/32"], "10.9.0.7"]);
});

test("an adopted node's pin stays while the NIC is late whose lease keeps the metadata's bridge out", async (t) => {
  const nics = SECOND_LEASE.map((nic, index) => ({
    ...nic,
    lease: { address: `100.64.${index}.50/24`, gateway: `100.64.${index}.1` },
  }));
  const bridged = disc(
    `eth0: {match: {macaddress: "${DEFAULT_MAC}"}}}\nbridges: {br0: {interfaces: [eth0], addresses: [${IP}/24]}`,
  );
  const stateConfig = baseConfig({ documents: [settingsDocument("GUEST_AGENT_PIN_NODE_IP=true")] });
  const first = await joined(t, { stateConfig, nics }, bridged);
  assert.deepEqual(first.node.pins, ["100.64.0.50/32"]);
  const { node, clock } = loopsOnNode(t, { ...diskOf(first.node), nics: [nics[1]] }, bridged);
  await clock.advance(120_000);
  assert.deepEqual(node.pins, ["100.64.0.50/32"]);
});
