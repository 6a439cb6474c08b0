import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig, settingsDocument } from "../../../test/fakes/machined/configs.ts";
import { DEFAULT_MAC, DEFAULT_UUID } from "../../../test/fakes/machined/options.ts";
import { loopsOnNode } from "../../../test/rigs/loops.ts";
import {
  disc,
  diskOf,
  GENERATED,
  IP,
  identityOf,
  inMode,
  joined,
  LEASED,
  OTHER_MAC,
  SECOND_LEASE,
  STATIC,
  WITH_DHCP,
  watchIdentity,
} from "../../../test/rigs/members.ts";

// Clones, adopted nodes, replaced NICs and a loss of power.

test("a member under a name of Talos's is no clone when it is moved and metadata first names it", async (t) => {
  const first = await joined(t, {}, disc(STATIC, ""));
  const uuid = DEFAULT_UUID.replace(/..$/, "09");
  const { node, settle } = loopsOnNode(t, { ...diskOf(first.node), uuid }, disc());
  await settle();
  assert.equal(node.hostname, GENERATED);
});

test("a clone that keeps its parent's generated name joins under it, and later metadata does not rename it", async (t) => {
  const nics = (mac) => [{ name: "eth0", mac, lease: { address: "100.64.0.50/24", gateway: "100.64.0.1" } }];
  const unnamed = await joined(t, { nics: nics(DEFAULT_MAC) }, disc(STATIC, ""));
  const parent = loopsOnNode(t, { ...diskOf(unnamed.node), nics: nics(DEFAULT_MAC), running: true }, LEASED);
  await parent.settle();
  assert.match(parent.node.config, new RegExp(`hostname: ${GENERATED}`));

  const machine = { uuid: DEFAULT_UUID.replace(/..$/, "09"), nics: nics(OTHER_MAC) };
  const clone = await joined(t, { ...diskOf(parent.node), ...machine }, null);
  const named = { "meta-data": "instance-id: two\nlocal-hostname: node-2" };
  const { node, settle } = loopsOnNode(t, { ...diskOf(clone.node), ...machine }, named);
  await settle();
  assert.equal(node.hostname, GENERATED);
});

test("an adopted node's NIC that comes late keeps its lease", async (t) => {
  const nics = SECOND_LEASE.map((nic, index) => ({ ...nic, lease: { address: `100.64.${index}.50/24` } }));
  const documents = [settingsDocument("GUEST_AGENT_PIN_NODE_IP=true")];
  const options = { stateConfig: baseConfig({ documents }), platform: "metal", nics: nics.slice(0, 1) };
  const both = `eth0: {match: {macaddress: "${DEFAULT_MAC}"}, dhcp4: true}, ${WITH_DHCP.slice(STATIC.length + 2)}`;
  const { node, clock, settle } = loopsOnNode(t, options, disc(both));
  await clock.advance(2000);
  const release = node.store.addressSpec.holdEvents();
  node.addNic(nics[1]);
  const counts = new Set();
  node.on("network", () => counts.add(node.addresses("eth1").length));
  await clock.advance(100);
  release();
  assert.deepEqual([(await settle()).state, [...counts]], ["applied", [1]]);
});

test("a clone that keep-config cannot name is a member all the same, and a release leaves it its address", async (t) => {
  const parent = await joined(t, { config: baseConfig({ documents: inMode("keep-config") }) });
  const machine = { uuid: DEFAULT_UUID.replace(/..$/, "09"), nics: [{ name: "eth0", mac: OTHER_MAC }] };
  const own = disc(STATIC.replace(DEFAULT_MAC, OTHER_MAC).replace(IP, "192.0.2.22"), "local-hostname: node-2");
  const { node, settle } = await joined(t, { ...diskOf(parent.node), ...machine }, own);
  assert.match(node.meta.get(0x0e), /"standing":"member"/);
  node.applyAsUser(baseConfig({ documents: inMode("release") }));
  await settle();
  assert.deepEqual(identityOf(node), ["node-2", "192.0.2.22"]);
});

test("an adopted node's kubelet may start before the agent has heard of its lease", async (t) => {
  const { node, clock, settle } = loopsOnNode(t, { stateConfig: baseConfig(), nics: [] }, disc());
  await clock.advance(2000);
  const releases = ["addressSpec", "operator", "nodeIp"].map((kind) => node.store[kind].holdEvents());
  node.addNic({ name: "eth0", mac: DEFAULT_MAC, lease: { address: "203.0.113.7/24" } });
  node.finishBoot();
  const seen = watchIdentity(node);
  await clock.advance(300);
  for (const release of releases) release();
  assert.deepEqual([(await settle()).state, seen()], ["applied", [`${GENERATED} 203.0.113.7`]]);
});

test("a member keeps its first network if power fails between its write to the config and that to the record", async (t) => {
  const before = diskOf((await joined(t, {}, null)).node);
  const written = loopsOnNode(t, before, disc());
  await written.settle();
  const { node, settle } = loopsOnNode(t, { ...before, stateConfig: written.node.stateConfig }, null);
  assert.deepEqual([(await settle()).state, node.addresses()], ["applied", [`${IP}/24`]]);
});

test("an adopted node gets the metadata's name servers once the user has taken out their own", async (t) => {
  const stateConfig = baseConfig({ network: "nameservers: [198.51.100.53]" });
  const files = disc(STATIC.replace(/}$/, ", nameservers: {addresses: [192.0.2.53]}}"));
  const { node, settle } = await joined(t, { config: undefined, stateConfig }, files);
  node.applyAsUser(baseConfig());
  await settle();
  assert.deepEqual(node.store.resolver.get("resolvers").spec.dnsServers, ["192.0.2.53"]);
});

test("META goes on naming a NIC that has replaced another, in a boot in which it is late", async (t) => {
  const first = await joined(t, { platform: "metal" });
  const [nics, files] = [[{ name: "eth0", mac: OTHER_MAC }], disc(STATIC.replace(DEFAULT_MAC, OTHER_MAC))];
  const replaced = await joined(t, { ...diskOf(first.node), platform: "metal", nics }, files);
  const others = [{ name: "eth1", mac: "00:50:56:aa:00:0a" }];
  const { node, settle } = loopsOnNode(t, { ...diskOf(replaced.node), platform: "metal", nics: others }, files);
  await settle();
  assert.equal(node.metaNetwork, replaced.node.metaNetwork);
});
