import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig } from "../../../test/fakes/machined/configs.ts";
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
  watchIdentity,
} from "../../../test/rigs/members.ts";

// A release leaves a member its node IP, whatever state the node is in when it comes.

test("a release leaves a node the address that it runs on while the NIC with its node IP is missing", async (t) => {
  const nics = SECOND_LEASE.map(({ name, mac }) => ({ name, mac }));
  const both = disc(`${STATIC}, eth1: {match: {macaddress: "${OTHER_MAC}"}, addresses: [198.51.100.21/24]}`);
  const { node, settle } = await joined(t, { nics }, both);
  node.setNics(nics.slice(1));
  await settle();
  node.patchAsUser(inMode("release")[0]);
  await settle();
  assert.deepEqual(node.addresses(), ["198.51.100.21/24"]);
});

test("a node that joins while a try holds up its release keeps its name and node IP", async (t) => {
  const { node, clock, settle } = loopsOnNode(t, { platform: "metal" }, disc());
  await settle();
  node.applyAsUser(baseConfig({ documents: inMode("release") }));
  node.patchAsUser("machine: {nodeLabels: {team: blue}}", "try", 30_000);
  await settle();
  node.finishBoot();
  const seen = watchIdentity(node);
  await clock.advance(60_000);
  assert.deepEqual([seen(), node.addresses(), node.metaNetwork], [[`node-1 ${IP}`], [`${IP}/24`], undefined]);
});

test("a release that comes in a whole config pins the node IP against a lease which that config has let in", async (t) => {
  const both = disc(`${STATIC}, eth1: {match: {macaddress: "${OTHER_MAC}"}, addresses: [198.51.100.21/24]}`);
  const { node, kill, start, settle } = await joined(t, { nics: SECOND_LEASE }, both);
  kill();
  node.applyAsUser(baseConfig({ documents: inMode("release") }));
  start();
  await settle();
  assert.deepEqual([node.nodeIp, node.addresses("eth1")], [IP, ["10.9.0.7/24"]]);
});

test("a release by a whole config keeps every address while the NIC with the node IP is missing", async (t) => {
  const nics = SECOND_LEASE.map(({ name, mac }) => ({ name, mac }));
  const both = disc(`${STATIC}, eth1: {match: {macaddress: "${OTHER_MAC}"}, addresses: [198.51.100.21/24]}`);
  const { node, kill, start, settle } = await joined(t, { nics }, both);
  node.setNics([SECOND_LEASE[1]]);
  await settle();
  kill();
  node.applyAsUser(baseConfig({ documents: inMode("release") }));
  start();
  await settle();
  assert.deepEqual(node.addresses(), ["198.51.100.21/24"]);
});

test("a release does not hand over an address in place of the user's, which the node has joined with", async (t) => {
  const network = 'interfaces: [{interface: eth1, addresses: ["203.0.113.7/24"]}]';
  const nics = SECOND_LEASE.map(({ name, mac }) => ({ name, mac }));
  const { node, settle } = loopsOnNode(t, { config: baseConfig({ network }), nics }, disc());
  await settle();
  node.applyAsUser(baseConfig({ network, documents: inMode("report-only") }));
  await settle();
  node.finishBoot();
  await settle();
  node.applyAsUser(baseConfig({ network, documents: inMode("release") }));
  await settle();
  assert.equal(node.nodeIp, "203.0.113.7");
});

test("a release does not pin the address of a NIC that has been replaced", async (t) => {
  const { node, settle } = await joined(t);
  node.setNics([SECOND_LEASE[1]]);
  await settle();
  node.patchAsUser(inMode("release")[0]);
  await settle();
  assert.deepEqual([node.pins, node.nodeIp], [[], "10.9.0.7"]);
});

test("a release does not hand over the address of a late NIC, whose lease is the node IP", async (t) => {
  const both = disc(`${STATIC}, eth1: {match: {macaddress: "${OTHER_MAC}"}, addresses: [198.51.100.21/24]}`);
  const first = await joined(t, { config: baseConfig({ documents: inMode("keep-config") }), nics: SECOND_LEASE }, both);
  assert.equal(first.node.nodeIp, "10.9.0.7");
  const disk = { ...diskOf(first.node), stateConfig: baseConfig({ documents: inMode("release") }) };
  const { node, settle } = loopsOnNode(t, { ...disk, nics: [SECOND_LEASE[0]] }, null);
  await settle();
  node.setNics(SECOND_LEASE);
  await settle();
  assert.deepEqual([node.nodeIp, node.addresses("eth1")], ["10.9.0.7", ["10.9.0.7/24"]]);
});

test("a machine that a release has forgotten has no name to come back to", async (t) => {
  const { node, settle } = loopsOnNode(t, { meta: diskOf((await joined(t)).node).meta }, null);
  await settle();
  node.applyAsUser(baseConfig({ documents: inMode("release") }));
  await settle();
  node.applyAsUser(baseConfig());
  assert.deepEqual([(await settle()).state, node.agentWrites], ["nothing-to-do", []]);
});

test("a machine that a release has forgotten keeps the network of its own old config", async (t) => {
  const first = await joined(t);
  const { node, settle } = loopsOnNode(t, { meta: diskOf(first.node).meta }, null);
  await settle();
  node.applyAsUser(baseConfig({ documents: inMode("release") }));
  await settle();
  node.finishBoot();
  await settle();
  assert.deepEqual(node.addresses(), []);
  node.applyAsUser(first.node.config);
  await settle();
  assert.deepEqual(node.addresses(), [`${IP}/24`]);
});

test("a release whose pin Talos refuses does not give up a NIC with a lower lease", async (t) => {
  const both = disc(`${STATIC}, eth1: {match: {macaddress: "${OTHER_MAC}"}, addresses: [198.51.100.21/24]}`);
  const { node, api, clock } = await joined(t, { nics: SECOND_LEASE }, both);
  const seen = watchIdentity(node);
  api.failNext("ApplyConfiguration", Status.invalidArgument);
  node.patchAsUser(inMode("release")[0]);
  await clock.advance(11 * 60_000);
  assert.deepEqual([seen(), node.addresses("eth1")], [[`node-1 ${IP}`], ["10.9.0.7/24"]]);
});
