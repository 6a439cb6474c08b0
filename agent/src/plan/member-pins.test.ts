import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig, settingsDocument } from "../../../test/fakes/machined/configs.ts";
import { DEFAULT_MAC } from "../../../test/fakes/machined/options.ts";
import { Status } from "../../../test/fakes/machined/status.ts";
import { loopsOnNode } from "../../../test/rigs/loops.ts";
import { disc, diskOf, IP, joined, OTHER_MAC, SECOND_LEASE, STATIC, WITH_DHCP } from "../../../test/rigs/members.ts";

// The pin that keeps a member's node IP where it is.

const PINNING = [settingsDocument("GUEST_AGENT_PIN_NODE_IP=true")];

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
  for (let count = 0; count < 3; count++) api.failNext("ApplyConfiguration", Status.invalidArgument);
  node.applyAsUser(other.node.config);
  assert.match((await settle()).cause, /Talos refused the config/);
  await clock.advance(11 * 60_000);
  assert.deepEqual([node.nodeIp, node.addresses("eth1")], [IP, ["10.9.0.7/24"]]);
});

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
  const config = baseConfig({ documents: PINNING });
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
  const stateConfig = baseConfig({ documents: PINNING });
  const first = await joined(t, { stateConfig, nics }, bridged);
  assert.deepEqual(first.node.pins, ["100.64.0.50/32"]);
  const { node, clock } = loopsOnNode(t, { ...diskOf(first.node), nics: [nics[1]] }, bridged);
  await clock.advance(120_000);
  assert.deepEqual(node.pins, ["100.64.0.50/32"]);
});
