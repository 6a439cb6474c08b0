import assert from "node:assert/strict";
import { test } from "node:test";
import { baseConfig, settingsDocument } from "../../../test/fakes/machined/configs.ts";
import { DEFAULT_MAC, DEFAULT_UUID } from "../../../test/fakes/machined/options.ts";
import { Status, StatusError } from "../../../test/fakes/machined/status.ts";
import { loopsOnNode } from "../../../test/rigs/loops.ts";

// A member keeps its name and its node IP in whatever order Talos's events come. On the stand-in, in virtual time.

const GENERATED = "talos-k3x-9fq";
const IP = "192.0.2.21";
const OTHER_MAC = "00:50:56:aa:00:09";
const STATIC = `eth0: {match: {macaddress: "${DEFAULT_MAC}"}, addresses: [${IP}/24], gateway4: 192.0.2.1}`;
const disc = (ethernets = STATIC, name = "local-hostname: node-1") => ({
  "meta-data": `instance-id: one\n${name}`,
  "network-config": `version: 2\nethernets: {${ethernets}}`,
});
const diskOf = (node) => ({ stateConfig: node.stateConfig, meta: Object.fromEntries(node.meta) });
const identityOf = (node) => [node.nodeName, node.nodeIp];
const inMode = (mode) => [settingsDocument(`GUEST_AGENT_MODE=${mode}`)];

async function joined(t, options = {}, files = disc()) {
  const rig = loopsOnNode(t, { config: baseConfig(), ...options }, files);
  await rig.settle();
  rig.node.finishBoot();
  await rig.settle();
  return rig;
}

/** Every name and node IP that the kubelet has from now on. */
function watchIdentity(node) {
  const seen = new Set([identityOf(node).join(" ")]);
  node.on("network", () => seen.add(identityOf(node).join(" ")));
  return () => [...seen];
}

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

const SECOND_LEASE = [
  { name: "eth0", mac: DEFAULT_MAC },
  { name: "eth1", mac: OTHER_MAC, lease: { address: "10.9.0.7/24", hostname: "leased-7" } },
];
const WITH_DHCP = `${STATIC}, eth1: {match: {macaddress: "${OTHER_MAC}"}, dhcp4: true}`;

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

test("a staging that falls inside a whole config does not hold up the repair of the name", async (t) => {
  const { node, settle } = await joined(t);
  const staged = baseConfig().replace("    nodeLabels:\n", "$&        blue: team\n");
  node.once("saved", () => node.applyAsUser(staged, "staged"));
  node.applyAsUser(baseConfig());
  await settle();
  assert.deepEqual([node.nodeName, node.stateConfig], ["node-1", staged]);
});

test("a member without its node IP is degraded, also when Talos refuses the repair", async (t) => {
  const { node, api, settle } = await joined(t);
  node.netlink.denied = true;
  api.failNext("ApplyConfiguration", Status.invalidArgument);
  node.applyAsUser(baseConfig());
  await settle();
  const { state, cause } = await settle();
  assert.equal(state, "degraded");
  assert.match(cause, /lacks 192\.0\.2\.21\/24.*refused/);
});

const RENUMBERED = disc(STATIC.replace(IP, "192.0.2.22"));
const LEASED = disc(`eth0: {match: {macaddress: "${DEFAULT_MAC}"}, dhcp4: true}`, "");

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

test("a member under a name of Talos's is no clone when it is moved and metadata first names it", async (t) => {
  const first = await joined(t, {}, disc(STATIC, ""));
  const uuid = DEFAULT_UUID.replace(/..$/, "09");
  const { node, settle } = loopsOnNode(t, { ...diskOf(first.node), uuid }, disc());
  await settle();
  assert.equal(node.hostname, GENERATED);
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

test("a member keeps its first network if power fails between its write to the config and that to the record", async (t) => {
  const before = diskOf((await joined(t, {}, null)).node);
  const written = loopsOnNode(t, before, disc());
  await written.settle();
  const { node, settle } = loopsOnNode(t, { ...before, stateConfig: written.node.stateConfig }, null);
  assert.deepEqual([(await settle()).state, node.addresses()], ["applied", [`${IP}/24`]]);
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

test("an address that was yielded when the node joined does not become its node IP when it returns", async (t) => {
  const nics = SECOND_LEASE.map(({ name, mac }) => ({ name, mac }));
  const both = disc(`${STATIC}, eth1: {match: {macaddress: "${OTHER_MAC}"}, addresses: [198.51.100.21/24]}`);
  const config = baseConfig({ network: 'interfaces: [{interface: eth0, addresses: ["2001:db8::5/64"]}]' });
  const { node, settle } = await joined(t, { config, nics }, both);
  node.applyAsUser(baseConfig());
  await settle();
  assert.deepEqual([node.nodeIp, node.addresses("eth0")], ["198.51.100.21", [`${IP}/24`]]);
});

test("an adopted node gets the metadata's name servers once the user has taken out their own", async (t) => {
  const stateConfig = baseConfig({ network: "nameservers: [198.51.100.53]" });
  const files = disc(STATIC.replace(/}$/, ", nameservers: {addresses: [192.0.2.53]}}"));
  const { node, settle } = await joined(t, { config: undefined, stateConfig }, files);
  node.applyAsUser(baseConfig());
  await settle();
  assert.deepEqual(node.store.resolver.get("resolvers").spec.dnsServers, ["192.0.2.53"]);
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

test("META goes on naming a NIC that has replaced another, in a boot in which it is late", async (t) => {
  const first = await joined(t, { platform: "metal" });
  const [nics, files] = [[{ name: "eth0", mac: OTHER_MAC }], disc(STATIC.replace(DEFAULT_MAC, OTHER_MAC))];
  const replaced = await joined(t, { ...diskOf(first.node), platform: "metal", nics }, files);
  const others = [{ name: "eth1", mac: "00:50:56:aa:00:0a" }];
  const { node, settle } = loopsOnNode(t, { ...diskOf(replaced.node), platform: "metal", nics: others }, files);
  await settle();
  assert.equal(node.metaNetwork, replaced.node.metaNetwork);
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
