import "../../rigs/loopback.ts";
import assert from "node:assert/strict";
import { test } from "node:test";
import { buriedByCaphv } from "../../fakes/caphv.ts";
import { baseConfig, SECRET } from "../../fakes/machined/configs.ts";
import { caseFiles } from "../../rigs/drives.ts";
import { ADDRESS, caughtUp, DISC, startWithDisc } from "../../rigs/node-with-disc.ts";
import { partsOf } from "../../rigs/planning.ts";

// A node that has no config yet.

const METAL = { platform: "metal" };
const metaCalls = (node) =>
  node.metaWrites.filter(({ key }) => key === 0x0a).map(({ value }) => (value ? "MetaWrite" : "MetaDelete"));

test("a metal node gets its address through META, and keeps the key beside its config", async (t) => {
  const { node, agent } = await startWithDisc(t, { ...METAL, holdMeta: true });
  await agent.waitForStatus(({ cause }) => /has not loaded META/.test(cause));
  assert.deepEqual(metaCalls(node), []);
  node.loadMeta();
  await agent.waitForStatus(({ state, addresses }) => state === "applied" && addresses[0] === "192.0.2.21");
  assert.match(node.metaNetwork, /^# talos-guest-agent META format 1\n/);
  assert.deepEqual([node.stage, node.applies], ["maintenance", []]);

  const held = [];
  node.on("apply", () => held.push(node.addresses().join()));
  node.applyAsUser(baseConfig());
  await agent.waitForStatus(({ cause }) => cause === "the config holds the metadata");
  assert.deepEqual([...held, node.addresses().join(), node.hostname], [ADDRESS, ADDRESS, ADDRESS, "node-1"]);
  assert.deepEqual(metaCalls(node), ["MetaWrite"]);
});

test("someone else's META value is neither replaced nor deleted", async (t) => {
  const metaNetwork = "addresses: [{address: 203.0.113.5/24, linkName: eth0}]\n";
  const rig = await startWithDisc(t, { ...METAL, metaNetwork });
  await rig.agent.waitForStatus(({ cause }) => /META network key is in use/.test(cause));
  rig.node.applyAsUser(baseConfig());
  await rig.agent.waitForStatus("applied");
  assert.deepEqual(metaCalls(rig.node), []);
});

test("release deletes our META value", async (t) => {
  const rig = await startWithDisc(t, METAL);
  await rig.agent.waitForStatus("applied");
  await rig.reboot();
  assert.deepEqual(rig.node.addresses(), [ADDRESS]);
  const agent = rig.startAgent({ env: { GUEST_AGENT_MODE: "release" } });
  await agent.waitForStatus("nothing-to-do");
  assert.deepEqual([rig.node.metaNetwork, rig.node.addresses()], [undefined, []]);
});

test("without netlink, other platforms get no address before a config, and the status says whether Talos's own reader gave the address", async (t) => {
  const { node, agent } = await startWithDisc(t, { platform: "nocloud" });
  await agent.waitForStatus(({ cause }) => cause.includes(`own reader has not set ${ADDRESS}`));
  node.options.platformNetwork = { addresses: [{ link: "eth0", address: ADDRESS }] };
  node.reconcile();
  await agent.waitForStatus(({ cause }) => cause === "for a machine config");
  assert.deepEqual([node.applies, metaCalls(node)], [[], []]);
});

const NICS = [{ name: "enp1s0", mac: "52:54:00:aa:00:01" }];
const harvester = (config) => ({ ...caseFiles("caphv-eth0-on-predictable-name"), "user-data": buriedByCaphv(config) });

for (const [version, caller, mode] of [
  ["v1.10.9", "maintenance", "auto"],
  ["v1.12.6", "maintenance", "auto"],
  ["v1.13.9", "socket", "no-reboot"],
  ["v1.14.0", "socket", "no-reboot"],
]) {
  test(`on Talos ${version} CAPHV's config is recovered through the ${caller}, with name and network`, async (t) => {
    const config = baseConfig({ version: version < "v1.14" ? version : "v1.13.9" });
    const rig = await startWithDisc(t, { version, nics: NICS }, harvester(config));
    const { node, agent } = rig;
    const status = await agent.waitForStatus("applied");
    await caughtUp(rig, agent);
    assert.deepEqual(
      node.applies.map((apply) => [apply.caller, apply.mode]),
      [[caller, mode]],
    );
    assert.deepEqual([node.hostname, node.addresses(), node.powerRequests], ["hv-md-f8l2s", ["192.0.2.92/24"], []]);
    assert.deepEqual(partsOf(node.stateConfig).main.cluster, partsOf(config).main.cluster);
    assert.match(status.notes.join(), /CAPHV drops every document after the first/);
    assert.ok(!agent.log.includes(SECRET));
  });
}

test("a recovered config without a cluster CA is refused, with the remedy", async (t) => {
  const config = baseConfig().replace(/(?<=cluster:\n(?:.*\n)*) {4}ca:\n.*\n.*\n/, "");
  const { node, agent } = await startWithDisc(t, { version: "v1.14.0", nics: NICS }, harvester(config));
  assert.match((await agent.waitForStatus("refused")).cause, /no cluster CA.*talosVersion: v1\.13/);
  assert.deepEqual(node.applies, []);
});

for (const env of [{ GUEST_AGENT_RECOVER_CONFIG: "false" }, { GUEST_AGENT_MODE: "report-only" }]) {
  test(`${Object.entries(env)[0].join("=")} leaves the buried config alone`, async (t) => {
    const rig = await startWithDisc(t, { nics: NICS }, harvester(baseConfig()), { env });
    await rig.agent.waitForStatus(({ source }) => source !== null);
    await caughtUp(rig, rig.agent);
    assert.deepEqual(rig.node.applies, []);
  });
}

test("a node that has a config never takes the one in the user data", async (t) => {
  const files = { ...DISC, "user-data": buriedByCaphv(baseConfig().replace("demo\n", "intruder\n")) };
  const rig = await startWithDisc(t, { stateConfig: baseConfig(), holdConfig: true }, files);
  await rig.agent.waitForStatus(({ source }) => source !== null);
  rig.node.acquireConfig();
  await rig.agent.waitForStatus("applied");
  assert.doesNotMatch(rig.node.agentWrites.join(), /intruder/);
});
