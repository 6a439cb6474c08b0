import assert from "node:assert/strict";
import { test } from "node:test";
import { buriedByCaphv } from "../../../test/fakes/caphv.ts";
import { baseConfig, settingsDocument } from "../../../test/fakes/machined/configs.ts";
import { DEFAULT_MAC, DEFAULT_UUID } from "../../../test/fakes/machined/options.ts";
import { loopsOnNode } from "../../../test/rigs/loops.ts";

// Decisions that hang on the order of events, on the stand-in and in virtual time.

const ADDRESS = "192.0.2.21/24";
const ADDRESSING = `addresses: [${ADDRESS}], gateway4: 192.0.2.1`;
const onNic = (fields = ADDRESSING) =>
  `version: 2\nethernets: {eth0: {match: {macaddress: "${DEFAULT_MAC}"}, ${fields}}}`;
const RELEASE = settingsDocument("GUEST_AGENT_MODE=release");
const entry = (fields) => `machine: {network: {interfaces: [{${fields}}]}}`;

const disc = (network) => ({ "meta-data": "instance-id: one", "network-config": network });

async function joined(t, options = {}, network = onNic()) {
  const rig = loopsOnNode(t, { config: baseConfig(), running: true, ...options }, disc(network));
  assert.equal((await rig.settle()).state, "applied");
  return rig;
}

/** The node's next boot, with its STATE and META. */
function rebooted(t, { node }, options = {}, network = onNic()) {
  const disk = { stateConfig: node.stateConfig, meta: Object.fromEntries(node.meta) };
  return loopsOnNode(t, { ...disk, running: true, ...options }, disc(network));
}

test("a release on metal deletes META's network, also beside a lease of the user's", async (t) => {
  const { node, settle } = await joined(t, { platform: "metal" });
  node.patchAsUser(entry("interface: eth0, dhcp: true"));
  await settle();
  const before = node.metaWrites.length;
  node.patchAsUser(RELEASE);
  await settle();
  const networks = node.metaWrites.slice(before).filter(({ key }) => key === 0x0a);
  assert.deepEqual(networks, [{ key: 0x0a, value: undefined }]);
  assert.deepEqual([[...node.meta.keys()], node.addresses().includes(ADDRESS)], [[0x0e], true]);
});

test("a release that keeps a VLAN writes the config once", async (t) => {
  const network = `${onNic("dhcp4: false")}\nvlans: {tagged: {id: 20, link: eth0, ${ADDRESSING}}}`;
  const { node, clock } = await joined(t, {}, network);
  const before = node.agentWrites.length;
  node.patchAsUser(RELEASE);
  await clock.advance(60_000);
  assert.deepEqual([node.agentWrites.length - before, node.addresses("eth0.20")], [1, [ADDRESS]]);
});

test("a release that is undone in the same boot gives the metadata back", async (t) => {
  const { node, settle } = await joined(t, { running: false });
  node.finishBoot();
  node.patchAsUser(RELEASE);
  await settle();
  node.applyAsUser(baseConfig());
  assert.deepEqual([(await settle()).state, node.addresses()], ["applied", [ADDRESS]]);
});

test("a member's new address waits for its config, which might rule the source out", async (t) => {
  const network = onNic().replace(ADDRESS, "192.0.2.22/24");
  const { node, settle } = rebooted(t, await joined(t), { holdConfig: true }, network);
  await settle();
  assert.deepEqual([node.addresses(), node.metaWrites], [[ADDRESS], []]);
  node.acquireConfig();
  await settle();
  assert.deepEqual(node.addresses(), ["192.0.2.22/24"]);
});

test("a member whose config does not load gets its new address after a minute, and keeps it", async (t) => {
  const network = onNic().replace(ADDRESS, "192.0.2.22/24");
  const { node, clock, settle } = rebooted(t, await joined(t), { holdConfig: true }, network);
  await clock.advance(61_000);
  assert.deepEqual([node.addresses(), node.metaWrites], [["192.0.2.22/24"], []]);
  const before = node.netlink.calls.length;
  node.acquireConfig();
  await settle();
  const removals = node.netlink.calls.slice(before).filter(({ action }) => action === "remove");
  assert.deepEqual([removals, node.addresses()], [[], ["192.0.2.22/24"]]);
});

test("a VIP does not stand in for the address of a NIC in the user's bond", async (t) => {
  const { node, settle } = await joined(t);
  node.patchAsUser(entry("interface: bond9, bond: {interfaces: [eth0], mode: active-backup}"));
  node.addForeign({ addresses: [{ link: "bond9", address: "192.0.2.11/32" }] });
  await settle();
  assert.equal((await settle()).state, "degraded");
});

test("a node is degraded when the entry that the user edited selects a NIC that is gone", async (t) => {
  const first = await joined(t);
  first.node.applyAsUser(first.node.config.replace(`- ${ADDRESS}`, "- 192.0.2.22/24"));
  await first.settle();
  const { settle } = rebooted(t, first, { nics: [{ name: "eth0", mac: "00:50:56:bb:00:01" }] }, "");
  await settle();
  const { state, cause } = await settle();
  assert.equal(state, "degraded");
  assert.match(cause, new RegExp(`no NIC has the MAC address ${DEFAULT_MAC}`));
});

test("a route that gets another metric is in the kernel throughout", async (t) => {
  const { node, settle } = await joined(t, { config: undefined });
  const metrics = new Set();
  node.on("network", () => metrics.add(`${node.network.routes.flatMap(({ via, metric }) => (via ? metric : []))}`));
  const documents = [settingsDocument("GUEST_AGENT_MODE=keep-config")];
  node.applyAsUser(baseConfig({ network: "interfaces: [{interface: eth0, dhcp: true}]", documents }));
  await settle();
  assert.deepEqual([...metrics], ["1024", "1024,1025", "1025"]);
});

test("a plan made before META is loaded does not hide the record", async (t) => {
  const config = baseConfig({ documents: [settingsDocument("GUEST_AGENT_VIP_LABEL=example.com/vip")] });
  const first = await joined(t, { config });
  first.node.applyAsUser(config, "staged");
  const { node, clock, settle } = rebooted(t, first, { holdMeta: true, running: false }, "");
  await clock.advance(100);
  node.loadMeta();
  await settle();
  assert.deepEqual(node.addresses(), [ADDRESS]);
});

test("another machine's config that loads before META does not make a member take a tenant's disk", async (t) => {
  const [mac, uuid] = ["00:50:56:aa:00:09", DEFAULT_UUID.replace(/..$/, "09")];
  const other = await joined(t, { uuid, nics: [{ name: "eth0", mac }] }, onNic().replace(DEFAULT_MAC, mac));
  const first = await joined(t);
  first.node.applyAsUser(other.node.config, "staged");
  const tenants = onNic("addresses: [192.0.2.66/24]");
  const { node, clock, settle, found } = rebooted(t, first, { holdMeta: true, running: false }, tenants);
  Object.assign(found.raw, { kind: "disk", origin: "/dev/sdb", device: "pvc-1" });
  await clock.advance(100);
  node.loadMeta();
  await settle();
  assert.deepEqual(node.addresses(), [ADDRESS]);
});

for (const hasRunPods of [false, true]) {
  test(`a config on a disk waits for META, which says that pods have ${hasRunPods ? "" : "not "}run`, async (t) => {
    const meta = hasRunPods ? Object.fromEntries((await joined(t)).node.meta) : {};
    const files = { ...disc(onNic()), "user-data": buriedByCaphv(baseConfig()) };
    const { node, settle, found } = loopsOnNode(t, { meta, holdMeta: true }, files);
    Object.assign(found.raw, { kind: "disk", origin: "/dev/sdb", device: "pvc-1" });
    await settle();
    assert.equal(node.config, undefined);
    node.loadMeta();
    await settle();
    assert.equal(node.config === undefined, hasRunPods);
  });
}

const withMode = (mode) => baseConfig({ documents: [settingsDocument(`GUEST_AGENT_MODE=${mode}`)] });

test("on metal, META goes on holding what the config has from before keep-config", async (t) => {
  const { node, settle } = await joined(t, { platform: "metal" });
  node.patchAsUser(settingsDocument("GUEST_AGENT_MODE=keep-config"));
  await settle();
  node.applyAsUser(withMode("keep-config"));
  assert.deepEqual(node.addresses(), [ADDRESS]);
});

test("a config that says report-only ends what an older record put in before it", async (t) => {
  const first = await joined(t);
  first.node.applyAsUser(withMode("report-only"));
  const { node, settle } = rebooted(t, first, { holdConfig: true });
  await settle();
  assert.deepEqual(node.addresses(), [ADDRESS]);
  node.acquireConfig();
  await settle();
  assert.deepEqual([(await settle()).state, node.addresses()], ["degraded", []]);
});

test("a clone whose disc is unreadable until after the kubelet has started still takes its name in one step", (t) =>
  cloneWithLateDisc(t, "node-1"));

test("so does one whose parent had just been given a third machine's config", (t) => cloneWithLateDisc(t, "third"));

async function cloneWithLateDisc(t, nameInConfig) {
  const named = (name, network) => ({ "meta-data": `local-hostname: ${name}`, "network-config": network });
  const parent = loopsOnNode(t, { config: baseConfig() }, named("node-1", onNic()));
  await parent.settle();
  parent.node.finishBoot();
  await parent.settle();
  // The rig has one UUID, so the parent's gets another on the disk.
  const fromParent = (text) => text.replaceAll(DEFAULT_UUID, DEFAULT_UUID.replace(/^.{8}/, "99999999"));
  const mac = "00:50:56:bb:00:01";
  const meta = Object.fromEntries([...parent.node.meta].map(([key, value]) => [key, fromParent(value)]));
  const options = {
    stateConfig: fromParent(parent.node.stateConfig).replaceAll("node-1", nameInConfig),
    meta,
    nics: [{ name: "eth0", mac }],
  };
  const network = onNic().replace(DEFAULT_MAC, mac).replace(ADDRESS, "192.0.2.22/24");
  const { node, drive, clock, kill, start } = loopsOnNode(t, options, named("node-2", network));
  kill();
  drive.fault = "/dev/sr0: the device did not answer within 5 s";
  start();
  const names = new Set([node.hostname]);
  node.on("network", () => names.add(node.hostname));
  await clock.advance(3000);
  node.finishBoot();
  await clock.advance(20_000);
  drive.fault = undefined;
  await clock.advance(20_000);
  assert.deepEqual([[...names], node.addresses()], [[nameInConfig, "node-2"], ["192.0.2.22/24"]]);
}
