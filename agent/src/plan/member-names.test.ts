import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig } from "../../../test/fakes/machined/configs.ts";
import { DEFAULT_MAC, DEFAULT_UUID } from "../../../test/fakes/machined/options.ts";
import { Status } from "../../../test/fakes/machined/status.ts";
import { loopsOnNode } from "../../../test/rigs/loops.ts";
import {
  disc,
  diskOf,
  GENERATED,
  IP,
  identityOf,
  inMode,
  joined,
  OTHER_MAC,
  SECOND_LEASE,
  STATIC,
  watchIdentity,
} from "../../../test/rigs/members.ts";

// A member keeps the name that it joined with, in whatever order Talos's events come.

test("the kubelet's event may overtake those of the write that named the node", async (t) => {
  const { node, clock, settle } = loopsOnNode(t, { config: baseConfig() }, disc());
  const releases = [];
  node.once("saved", () => releases.push(node.store.config.holdEvents(), node.store.hostname.holdEvents()));
  while (releases.length === 0) await clock.advance(10);
  node.finishBoot();
  const seen = watchIdentity(node);
  await clock.advance(300);
  for (const release of releases) release();
  await settle();
  assert.deepEqual(seen(), [`node-1 ${IP}`]);
});

for (const mode of ["apply", "release"]) {
  test(`the events of a whole config under ${mode} may overtake the start of the kubelet`, async (t) => {
    const { node, clock, settle } = loopsOnNode(t, { config: baseConfig() }, disc());
    await settle();
    const releases = [node.store.service.holdEvents(), node.store.machine.holdEvents()];
    node.finishBoot();
    node.applyAsUser(baseConfig({ documents: inMode(mode) }));
    node.netlink.denied = true;
    await clock.advance(100);
    for (const release of releases) release();
    await settle();
    assert.deepEqual(identityOf(node), ["node-1", IP]);
  });
}

test("a pasted first config does not name the node after another, though the kubelet's event comes first", async (t) => {
  const nics = [{ name: "eth0", mac: OTHER_MAC }];
  const sibling = disc(STATIC.replace(DEFAULT_MAC, OTHER_MAC), "local-hostname: node-2");
  const other = await joined(t, { uuid: DEFAULT_UUID.replace(/..$/, "09"), nics }, sibling);
  const { node, clock, settle } = loopsOnNode(t, {}, disc());
  await settle();
  node.applyAsUser(other.node.config);
  const releases = [];
  node.once("saved", () => releases.push(node.store.config.holdEvents(), node.store.hostname.holdEvents()));
  while (releases.length === 0) await clock.advance(10);
  node.finishBoot();
  await clock.advance(300);
  for (const release of releases) release();
  await settle();
  assert.equal(node.nodeName, "node-1");
});

test("a name that the kubelet never ran under is not given to it later", async (t) => {
  const { node, api, clock, settle, kill, start } = loopsOnNode(t, { config: baseConfig() }, disc());
  await settle();
  kill();
  node.applyAsUser(baseConfig());
  node.addForeign({ addresses: [{ link: "eth0", address: `${IP}/24` }] });
  node.finishBoot();
  api.failNext("ApplyConfiguration", Status.invalidArgument);
  start();
  await clock.advance(11 * 60_000);
  assert.deepEqual([(await settle()).state, node.nodeName], ["applied", GENERATED]);
});

test("an apply of the same config just after it has loaded from STATE is no reset", async (t) => {
  const first = await joined(t, {}, disc(STATIC, ""));
  const { node, clock, settle } = loopsOnNode(t, { ...diskOf(first.node), holdConfig: true }, disc());
  await clock.advance(100);
  node.acquireConfig();
  await clock.advance(100);
  const text = node.config;
  node.store.config.write("persistent", text, text);
  await clock.advance(100);
  node.store.config.write("v1alpha1", text, text);
  await settle();
  assert.equal(node.hostname, GENERATED);
});

test("an adopted node keeps its lease when the same config is applied as its kubelet starts", async (t) => {
  const nics = [{ name: "eth0", mac: DEFAULT_MAC, lease: { address: "100.64.0.50/24", gateway: "100.64.0.1" } }];
  const text = baseConfig();
  const { node, clock, settle } = loopsOnNode(t, { stateConfig: text, nics }, disc());
  await clock.advance(100);
  node.store.config.write("persistent", text, text);
  await clock.advance(50);
  node.finishBoot();
  await clock.advance(50);
  node.store.config.write("v1alpha1", text, text);
  await settle();
  assert.equal(node.nodeIp, "100.64.0.50");
  assert.ok(node.addresses().includes("100.64.0.50/24"));
});

test("a staging that falls inside a whole config does not hold up the repair of the name", async (t) => {
  const { node, settle } = await joined(t);
  const staged = baseConfig().replace("    nodeLabels:\n", "$&        blue: team\n");
  node.once("saved", () => node.applyAsUser(staged, "staged"));
  node.applyAsUser(baseConfig());
  await settle();
  assert.deepEqual([node.nodeName, node.stateConfig], ["node-1", staged]);
});

test("a node that has joined during a try keeps that name after the rollback, also beside a staged change", async (t) => {
  const { node, clock, settle, kill, start } = loopsOnNode(t, { config: baseConfig() }, disc());
  await settle();
  node.applyAsUser(baseConfig(), "try", 30_000);
  await settle();
  node.finishBoot();
  await settle();
  kill();
  await clock.advance(30_000);
  const staged = baseConfig().replace("    nodeLabels:\n", "$&        blue: team\n");
  node.applyAsUser(staged, "staged");
  start();
  await settle();
  assert.deepEqual([...identityOf(node), node.stateConfig], [GENERATED, IP, staged]);
});

test("a name that Talos made from an address stays when META gives that address up", async (t) => {
  const config = baseConfig({ version: "v1.11.6", network: "interfaces: [{interface: eth1, dhcp: true}]" });
  const nics = [SECOND_LEASE[0], { ...SECOND_LEASE[1], lease: { address: "10.9.0.7/24" } }];
  const options = { config: config.replace(/^ *stableHostname: true\n/m, ""), nics: nics.slice(0, 1) };
  const { node, settle } = loopsOnNode(t, { ...options, version: "v1.11.6", platform: "metal" }, disc(STATIC, ""));
  await settle();
  node.addNic(nics[1]);
  node.finishBoot();
  await settle();
  const seen = watchIdentity(node);
  node.applyAsUser(node.config.replace(`${IP}/24`, "192.0.2.230/24"));
  await settle();
  assert.deepEqual([seen(), node.addresses("eth0")], [["talos-192-0-2-21 10.9.0.7"], ["192.0.2.230/24"]]);
});

test("a name that META holds stays held, though power failed before the record had it", async (t) => {
  const first = await joined(t, { platform: "metal" }, null);
  const named = await joined(t, { platform: "metal" }, { "meta-data": `instance-id: one\nlocal-hostname: leased-7` });
  const meta = {
    10: named.node.meta.get(0x0a),
    14: first.node.meta.get(0x0e).replace(GENERATED, "leased-7"),
  };
  const { node, settle } = loopsOnNode(t, { platform: "metal", stateConfig: baseConfig(), meta }, null);
  const seen = watchIdentity(node);
  assert.equal((await settle()).state, "applied");
  assert.deepEqual([node.nodeName, seen().filter((identity) => identity.includes(GENERATED))], ["leased-7", []]);
});
