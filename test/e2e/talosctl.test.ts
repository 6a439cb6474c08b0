import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { parseAllDocuments } from "yaml";
import { baseConfig, settingsDocument, vipNetwork } from "../fakes/machined/configs.ts";
import { decodeConfig, documentsOf } from "../fakes/machined/machine-config.ts";
import { patchConfig } from "../fakes/machined/patch.ts";
import { validateConfig } from "../fakes/machined/validate.ts";
import { AGENT_BINARY, Root, startRig } from "../rigs/agent.ts";
import { caseFiles, insert } from "../rigs/drives.ts";
import { succeed } from "../rigs/scratch.ts";

// The real client holds the stand-in to Talos's wire format and to its checks of a config.

const TALOSCTL = join(import.meta.dirname, "../../_out/peers/conda/bin/talosctl");
const nics = [{ name: "eth0", mac: "bc:24:11:aa:00:01" }];

async function talosctl(root, command, ...more) {
  const options = { cwd: root.path, env: { HOME: root.path, TALOSCONFIG: join(root.path, "talosconfig") } };
  return (await promisify(execFile)(TALOSCTL, [...command.split(" "), ...more], options)).stdout;
}

async function servedNode(t, options) {
  const rig = await startRig({ tls: true, nics, ...options }, t);
  rig.root.write("talosconfig", rig.machined.talosconfig);
  return { ...rig, run: (...words) => talosctl(rig.root, ...words) };
}

test("talosctl applies, patches and reads a node on which the agent runs", async (t) => {
  const { root, node, run, startAgent } = await servedNode(t, { running: true });
  await run("gen config demo https://192.0.2.10:6443 --output-types controlplane --output node.yaml");
  await run("apply-config --file node.yaml");
  assert.equal(node.config, readFileSync(join(root.path, "node.yaml"), "utf8"));

  insert(root, caseFiles("capmox-wrapper"));
  const agent = startAgent();
  await agent.waitForStatus("applied");
  const addresses = parseAllDocuments(await run("get addresses --output yaml")).map((found) => found.toJS());
  const { metadata, spec } = addresses.find(({ spec }) => spec.address === "192.0.2.151/24");
  assert.deepEqual([metadata.id, spec.linkName], ["eth0/192.0.2.151/24", "eth0"]);

  // A patch re-encodes the whole config, and the agent must still know its entries.
  await run("patch mc --mode no-reboot --patch", '{"machine": {"nodeLabels": {"rack": "r7"}}}');
  assert.match(node.config, /rack: r7/);
  await agent.stop();
  root.clearRun();
  const restarted = startAgent();
  await restarted.waitForStatus("applied");
  assert.equal(node.agentWrites.length, 1);

  await run("apply-config --mode no-reboot --file node.yaml");
  await restarted.waitFor("the repair", () => node.agentWrites.length >= 2);
  assert.deepEqual(node.addresses(), ["192.0.2.151/24"]);
});

test("talosctl's modes, power requests and queries mean the same to the stand-in", async (t) => {
  const { root, node, run } = await servedNode(t, { config: baseConfig(), running: true });
  root.write("node.yaml", baseConfig({ network: vipNetwork() }));
  for (const mode of ["staged", "try --timeout 10m", "no-reboot --dry-run"]) {
    await run(`apply-config --file node.yaml --mode ${mode}`);
  }
  const applies = node.applies.map(({ mode, dryRun }) => [mode, dryRun]);
  assert.deepEqual(applies, [
    ["staged", false],
    ["try", false],
    ["no-reboot", true],
  ]);
  assert.equal(node.applies[1].tryMs, 600_000);
  assert.match(await run("version --short"), /Server:[\s\S]*v1\.12\.6/);
  assert.match(await run("mounts"), /\/dev\/sda4 +21\.47 +3\.22 +18\.25 .*\/var/);
  await run("meta write 0x0a", "addresses: []");
  assert.equal(node.metaNetwork, "addresses: []");
  await run("reboot --wait=false");
  await run("shutdown --force --wait=false");
  const requests = node.powerRequests.map(({ action, force }) => `${action} ${force}`);
  assert.deepEqual(requests, ["reboot false", "shutdown true"]);
});

const device = (fields) => ({ network: `interfaces: [{${fields}}]` });
const document = (body, more) => ({ ...more, documents: [`apiVersion: v1alpha1\n${body.replaceAll("; ", "\n")}`] });
const link = (fields) => document(`kind: LinkConfig; name: eth0; ${fields}`);
const CONFIGS = [
  [true, { network: vipNetwork(true) }],
  [true, device("interface: eth0, dhcp: true, addresses: [192.0.2.5/24]")],
  [true, link("routes: [{gateway: 192.0.2.1, table: 100}]")],
  [true, document("kind: ExtensionServiceConfig; name: x; environment: [A=b]")],
  [false, document("kind: ExtensionServiceConfig; name: x")],
  [false, device("interface: eth0, deviceSelector: {physical: true}")],
  [false, device("interface: eth0, addresses: [192.0.2.5/33]")],
  [false, device("interface: eth0, routes: [{gateway: 192.0.2.1, table: 5}]")],
  [false, device("interface: bond0, bond: {interfaces: [eth0], mode: active-backup, lacpRate: fast}")],
  [false, device("interface: bond0, bond: {interfaces: [eth0]}}, {interface: eth0, dhcp: true")],
  [false, { network: "hostname: beside-the-document" }],
  [false, link("routes: [{destination: 0.0.0.0/0, gateway: 192.0.2.1}]")],
  [false, link("routes: [{gateway: 192.0.2.1, table: 1000}]")],
  [false, document("kind: HostnameConfig; hostname: second")],
  [false, document("kind: BondConfig; name: bond0; links: [eth0]")],
  [false, document("kind: VLANConfig; name: v; parent: eth0; vlanID: 4095")],
  [false, document("kind: VRFConfig; name: newer; table: 10")],
  [
    false,
    document("kind: ResolverConfig; nameservers: [{address: 192.0.2.53}]", { network: "nameservers: [192.0.2.1]" }),
  ],
];

test("the stand-in accepts and refuses the configs that talosctl does", async (t) => {
  const root = new Root();
  t.after(() => root.remove());
  const holds = (check) => check().then(Boolean, () => false);
  for (const [valid, options] of CONFIGS) {
    const text = baseConfig(options);
    root.write("node.yaml", text);
    const real = await holds(() => talosctl(root, "validate --strict --mode cloud --config node.yaml"));
    const standIn = await holds(async () => validateConfig(decodeConfig(text, 12)) ?? true);
    assert.deepEqual({ real, standIn }, { real: valid, standIn: valid }, JSON.stringify(options));
  }
});

const PATCHED = baseConfig({
  network: `nameservers: [192.0.2.53]
interfaces:
    - {deviceSelector: {permanentAddr: "aa:bb:cc:00:00:01", physical: true}, addresses: [192.0.2.21/24]}
    - {deviceSelector: {permanentAddr: "aa:bb:cc:00:00:02"}, dhcp: true, mtu: 1450}
    - {interface: bond0, bond: {interfaces: [eth2]}, vlans: [{vlanId: 5, addresses: [198.51.100.5/24]}]}`,
  documents: ["apiVersion: v1alpha1\nkind: ExtensionServiceConfig\nname: one\nenvironment: [A=b]"],
});
const entry = (fields) => `machine: {network: {interfaces: [{${fields}}]}}`;
const PATCHES = [
  entry('deviceSelector: {permanentAddr: "aa:bb:cc:00:00:01", physical: true}, addresses: ["2001:db8::21/64"]'),
  entry('deviceSelector: {permanentAddr: "aa:bb:cc:00:00:02"}, dhcp: false, mtu: 0, addresses: [192.0.2.22/24]'),
  entry("interface: br0, bridge: {stp: {enabled: false}}, routes: [{network: 10.0.0.0/8}, {gateway: 192.0.2.1}]"),
  entry("interface: bond1, bond: {deviceSelectors: [{driver: igb}], mode: active-backup}"),
  entry("interface: bond0, vip: {ip: 192.0.2.10}, bond: {interfaces: [eth3]}"),
  entry("interface: bond0, vlans: [{vlanId: 5, addresses: [198.51.100.6/24]}, {vlanId: 6, dhcp: true}]"),
  entry("interface: bond0, $patch: delete"),
  entry("interface: eth4, dhcp: true, dhcpOptions: {ipv6: true}"),
  "machine: {network: {nameservers: [192.0.2.54]}}\ncluster: {network: {podSubnets: [10.200.0.0/16]}}",
  "machine: {network: {nameservers: {$patch: delete}}}",
  '{apiVersion: v1alpha1, kind: HostnameConfig, auto: "off", hostname: mine}',
  "{apiVersion: v1alpha1, kind: ExtensionServiceConfig, name: one, environment: [C=d]}",
  "{apiVersion: v1alpha1, kind: ExtensionServiceConfig, name: two, environment: [C=d]}",
  "{apiVersion: v1alpha1, kind: ExtensionServiceConfig, name: one, $patch: delete}",
];

test("the stand-in merges a patch as talosctl does", async (t) => {
  const root = new Root();
  t.after(() => root.remove());
  root.write("node.yaml", PATCHED);
  for (const patch of PATCHES) {
    const real = await talosctl(root, "machineconfig patch node.yaml --patch", patch);
    assert.deepEqual(documentsOf(patchConfig(PATCHED, patch)), documentsOf(real), patch);
  }
});

for (const version of ["v1.11.1", "v1.12.6"]) {
  test(`plan takes the config of a ${version} node as talosctl prints it`, async (t) => {
    const config = baseConfig({ version, documents: [settingsDocument("GUEST_AGENT_HOSTNAME=never")] });
    const { root, run } = await servedNode(t, { version, config, running: true });
    // After this the node has a persistent config too.
    root.write("node.yaml", config);
    await run("apply-config --mode no-reboot --file node.yaml");
    const words = ["plan", "test/fixtures/cases/capmox-wrapper", "--output", "config", "--config", "-"];
    const plan = (input) => succeed([AGENT_BINARY, ...words], { input });
    for (const form of ["yaml", "json"]) assert.equal(plan(await run(`get machineconfig -o ${form}`)), plan(config));
  });
}
