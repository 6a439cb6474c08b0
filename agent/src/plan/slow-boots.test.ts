import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig } from "../../../test/fakes/machined/configs.ts";
import { DEFAULT_MAC, DEFAULT_UUID } from "../../../test/fakes/machined/options.ts";
import { loopsOnNode } from "../../../test/rigs/loops.ts";
import {
  disc,
  diskOf,
  GENERATED,
  IP,
  inMode,
  joined,
  OTHER_MAC,
  RENUMBERED,
  watchIdentity,
} from "../../../test/rigs/members.ts";

// Boots in which the config, the agent or one of Talos's events comes late.

const OTHER_UUID = DEFAULT_UUID.replace(/^.{8}/, "99999999");
const LEASE = { address: "100.64.0.50/24", gateway: "100.64.0.1" };

// Talos sets and saves an embedded or early config before the platform's, so a new node's may be past version 1.
test("a node is new though it has had a partial config and a whole one before the agent starts", async (t) => {
  const { node, kill, start, settle } = loopsOnNode(t, {}, disc());
  kill();
  node.applyAsUser(inMode("apply")[0]);
  node.applyAsUser(baseConfig());
  start();
  await settle();
  assert.deepEqual([node.nodeName, node.nodeIp], ["node-1", IP]);
});

test("a name from a config that is pasted just after the kubelet's start does not go on record", async (t) => {
  const pasted = (await joined(t)).node.config.replaceAll(DEFAULT_UUID, OTHER_UUID);
  const nics = [{ name: "eth0", mac: OTHER_MAC, lease: LEASE }];
  const { node, clock, settle } = loopsOnNode(t, { config: baseConfig(), nics }, null);
  await settle();
  node.finishBoot();
  await clock.advance(50);
  const release = node.store.config.holdEvents();
  node.applyAsUser(pasted);
  await clock.advance(100);
  release();
  await settle();
  assert.equal(node.nodeName, GENERATED);
});

for (const platform of ["metal", "nocloud"]) {
  test(`on ${platform}, an address that the user has replaced stays away while their config is slow to load`, async (t) => {
    const first = await joined(t, { platform });
    first.node.applyAsUser(baseConfig({ network: "interfaces: [{interface: eth0, addresses: [192.0.2.220/24]}]" }));
    await first.settle();
    const { node, clock, settle } = loopsOnNode(t, { ...diskOf(first.node), platform, holdConfig: true }, disc());
    const seen = watchIdentity(node);
    await clock.advance(30_000);
    node.acquireConfig();
    await settle();
    assert.deepEqual([node.nodeIp, seen().filter((identity) => identity.endsWith(IP))], ["192.0.2.220", []]);
  });
}

test("a clone under report-only clears what its parent had set before that config", async (t) => {
  const parent = loopsOnNode(t, { platform: "metal" }, disc());
  await parent.settle();
  const meta = Object.fromEntries(parent.node.meta);
  assert.deepEqual(Object.keys(meta).map(Number).sort(), [0x0a, 0x0e]);
  const clone = { uuid: OTHER_UUID, nics: [{ name: "eth0", mac: OTHER_MAC }] };
  const stateConfig = baseConfig({ documents: inMode("report-only") });
  const { node, settle } = loopsOnNode(t, { ...clone, platform: "metal", meta, stateConfig }, null);
  await settle();
  assert.deepEqual([[...node.meta.keys()], node.addresses()], [[], []]);
});

test("an adopted node keeps its name from DHCP when new metadata ends the lease before the kubelet starts", async (t) => {
  const nics = [{ name: "eth0", mac: DEFAULT_MAC, lease: { ...LEASE, hostname: "leased-50" } }];
  const first = loopsOnNode(t, { stateConfig: baseConfig(), nics }, disc());
  await first.settle();
  const { node, settle } = loopsOnNode(t, { ...diskOf(first.node), nics }, RENUMBERED);
  await settle();
  node.finishBoot();
  await settle();
  assert.deepEqual([node.nodeName, node.addresses()], ["leased-50", ["192.0.2.22/24"]]);
});

test("an adopted node waits for the lease of a NIC that comes after the kubelet has started", async (t) => {
  const first = { name: "eth0", mac: DEFAULT_MAC, lease: LEASE };
  const late = { name: "eth1", mac: OTHER_MAC };
  const onLate = disc(`eth1: {match: {macaddress: "${OTHER_MAC}"}, addresses: [198.51.100.21/24]}`);
  const { node, clock, settle } = await joined(t, { stateConfig: baseConfig(), nics: [first] }, onLate);
  node.setNics([first, late]);
  await clock.advance(3000);
  node.setNics([first, { ...late, lease: { address: "100.64.1.50/24" } }]);
  await settle();
  assert.deepEqual(node.addresses("eth1").sort(), ["100.64.1.50/24", "198.51.100.21/24"]);
});

test("a release that loads late leaves a member the address that the kernel got before it", async (t) => {
  const stateConfig = baseConfig({ documents: inMode("release") });
  const { node, clock, settle, lines } = loopsOnNode(t, { stateConfig, holdConfig: true }, disc());
  await clock.advance(15_000);
  node.acquireConfig();
  await settle();
  assert.deepEqual([node.nodeIp, lines.filter((line) => line.includes("removing"))], [IP, []]);
});

test("META's network stays on a node with no record, though it shows only after the config", async (t) => {
  const meta = { 10: (await joined(t, { platform: "metal" })).node.meta.get(0x0a) };
  const options = { platform: "metal", stateConfig: baseConfig(), meta, holdMeta: true };
  const { node, clock, settle } = loopsOnNode(t, options, null);
  await clock.advance(100);
  node.loadMeta();
  await settle();
  node.finishBoot();
  await settle();
  assert.deepEqual([node.nodeName, node.nodeIp], ["node-1", IP]);
});

test("a node is adopted though a staged and a whole config came before the agent started", async (t) => {
  const nics = [{ name: "eth0", mac: DEFAULT_MAC, lease: LEASE }];
  const { node, kill, start, settle } = loopsOnNode(t, { stateConfig: baseConfig(), nics }, disc());
  kill();
  node.applyAsUser(`${baseConfig()}# staged\n`, "staged");
  node.applyAsUser(`${baseConfig()}# whole\n`);
  start();
  await settle();
  await settle();
  assert.deepEqual([node.nodeName, node.nodeIp], [GENERATED, "100.64.0.50"]);
});
