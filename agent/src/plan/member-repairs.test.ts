import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig } from "../../../test/fakes/machined/configs.ts";
import { DEFAULT_MAC, DEFAULT_UUID } from "../../../test/fakes/machined/options.ts";
import { Status, StatusError } from "../../../test/fakes/machined/status.ts";
import { loopsOnNode } from "../../../test/rigs/loops.ts";
import { disc, diskOf, IP, inMode, joined, OTHER_MAC, RENUMBERED, STATIC } from "../../../test/rigs/members.ts";

// What is put back on a member, and what the status says when it cannot be.

test("a member without its node IP is degraded, also when Talos refuses the repair", async (t) => {
  const { node, api, settle } = await joined(t);
  node.netlink.denied = true;
  for (let count = 0; count < 4; count++) api.failNext("ApplyConfiguration", Status.invalidArgument);
  node.applyAsUser(baseConfig());
  await settle();
  const { state, cause } = await settle();
  assert.equal(state, "degraded");
  assert.match(cause, /lacks 192\.0\.2\.21\/24.*refused/);
});

test("a refused repair of a member's name is tried again after a second, and then ever more slowly", async (t) => {
  const { node, api, clock } = await joined(t);
  const times = [];
  for (let count = 0; count < 12; count++)
    api.beforeNext("ApplyConfiguration", () => {
      times.push(clock.now());
      throw new StatusError(Status.invalidArgument, "no such disk");
    });
  node.applyAsUser(baseConfig());
  await clock.advance(40 * 60_000);
  const pauses = times.slice(1).map((time, index) => Math.round((time - times[index]) / 1000));
  assert.deepEqual([pauses, node.nodeName], [[1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300], "node-1"]);
});

test("under keep-config, an address of ours that new metadata lacks makes the node degraded", async (t) => {
  const first = await joined(t, { platform: "metal" });
  first.node.patchAsUser(inMode("keep-config")[0]);
  await first.settle();
  const { settle } = loopsOnNode(t, { ...diskOf(first.node), platform: "metal", running: true }, RENUMBERED);
  await settle();
  const { state, cause } = await settle();
  assert.equal(state, "degraded");
  assert.match(cause, /still has the address 192\.0\.2\.21.*apply a whole config/);
});

test("an old copy of the config in a try does not take the current address away", async (t) => {
  const first = await joined(t);
  const { node, settle } = loopsOnNode(t, { ...diskOf(first.node), running: true }, RENUMBERED);
  await settle();
  node.applyAsUser(first.node.config, "try", 60_000);
  await settle();
  assert.ok(node.addresses().includes("192.0.2.22/24"), `${node.addresses()}`);
});

test("an address that the agent died over is still its own to remove", async (t) => {
  const { node, clock, settle, kill, start } = loopsOnNode(t, {}, disc());
  const add = node.netlink.add.bind(node.netlink);
  node.netlink.add = (item) => {
    node.netlink.add = add;
    kill();
    return add(item);
  };
  await clock.advance(1000);
  start();
  await settle();
  node.applyAsUser(baseConfig({ documents: inMode("report-only") }));
  await settle();
  assert.deepEqual(node.addresses(), []);
});

test("a change that is overwritten in a release, just before a reboot, is warned of after it", async (t) => {
  const { node, api, clock } = await joined(t);
  const release = baseConfig({ documents: inMode("release") });
  api.beforeNext("ApplyConfiguration", () => {
    node.applyAsUser(release.replace("    nodeLabels:\n", "$&        blue: team\n"));
    node.once("saved", () => node.setStage("rebooting"));
  });
  node.applyAsUser(release);
  await clock.advance(2000);
  assert.doesNotMatch(node.stateConfig, /blue: team/);
  const { warnings } = await loopsOnNode(t, diskOf(node), disc()).settle();
  assert.match(warnings.join("\n"), /before the last reboot/);
});

test("under keep-config, an address on a bridge that has lost its NIC is degraded", async (t) => {
  const bridged = disc(`eth0: {}}\nbridges: {br0: {interfaces: [eth0], addresses: [${IP}/24]}`);
  const first = await joined(t, {}, bridged);
  first.node.patchAsUser(inMode("keep-config")[0]);
  await first.settle();
  const nics = [{ name: "eth0", mac: OTHER_MAC }];
  const { state, cause } = await (await joined(t, { ...diskOf(first.node), nics }, bridged)).settle();
  assert.equal(state, "degraded");
  assert.match(cause, /no NIC is under br0/);
});

test("the warning of an overwritten change outlasts an urgent repair beside a staged one", async (t) => {
  const { node, api, clock, settle } = await joined(t);
  const labelled = (name) => baseConfig().replace("    nodeLabels:\n", `$&        ${name}: team\n`);
  const crossWith = (name, then) =>
    api.beforeNext("ApplyConfiguration", () => {
      node.applyAsUser(labelled(name));
      node.once("apply", then);
    });
  // Talos refuses the merge, so the agent puts the user's config back without its entries. That write is crossed too.
  const refuseMerge = () =>
    api.beforeNext("ApplyConfiguration", () => {
      crossWith("green", () => node.applyAsUser(labelled("red"), "staged"));
      throw new StatusError(Status.invalidArgument, "no");
    });
  crossWith("blue", refuseMerge);
  node.applyAsUser(baseConfig());
  await clock.advance(11 * 60_000);
  assert.deepEqual(
    [node.nodeName, node.stateConfig, node.config.includes("green")],
    ["node-1", labelled("red"), false],
  );
  assert.match((await settle()).warnings.join("\n"), /was overwritten/);
});

test("an address on a bridge to which the metadata gives no port is applied", async (t) => {
  const { node, settle } = await joined(t, {}, disc(`${STATIC}}\nbridges: {br0: {addresses: [198.51.100.1/24]}`));
  assert.deepEqual([(await settle()).state, node.addresses("br0")], ["applied", ["198.51.100.1/24"]]);
});

test("under keep-config, META keeps our port in a bridge that the user has come to define", async (t) => {
  const bridged = disc(`eth0: {}}\nbridges: {br0: {interfaces: [eth0], addresses: [${IP}/24]}`);
  const documents = inMode("keep-config");
  const { node, settle } = await joined(t, { platform: "metal", config: baseConfig({ documents }) }, bridged);
  node.applyAsUser(
    baseConfig({ network: "interfaces: [{interface: br0, bridge: {stp: {enabled: true}}}]", documents }),
  );
  assert.equal((await settle()).state, "applied");
  assert.match(node.meta.get(0x0a), /masterName: br0/);
  assert.deepEqual(node.addresses("br0"), [`${IP}/24`]);
});

for (const [what, ethernets, cause] of [
  ["name", STATIC, /only the config can give the host name node-1/],
  [
    "address",
    `eth0: {}}\nbridges: {br0: {interfaces: [eth0], addresses: [${IP}/24]}`,
    /still has the address 192\.0\.2\.22/,
  ],
]) {
  test(`under keep-config, another machine's ${what} in a pasted config is degraded, and takes nothing of ours`, async (t) => {
    const itsOwn = disc(ethernets.replace(IP, "192.0.2.22").replace(DEFAULT_MAC, OTHER_MAC), "local-hostname: node-2");
    const machine = { uuid: DEFAULT_UUID.replace(/..$/, "09"), nics: [{ name: "eth0", mac: OTHER_MAC }] };
    const other = await joined(t, { ...machine, platform: "metal" }, itsOwn);
    const { node, settle } = await joined(t, { platform: "metal" }, disc(ethernets));
    const held = node.meta.get(0x0a);
    node.applyAsUser(`${other.node.config}---\n${inMode("keep-config")[0]}`);
    await settle();
    const status = await settle();
    assert.deepEqual([status.state, node.meta.get(0x0a)], ["degraded", held]);
    assert.match(status.cause, cause);
  });
}
