import assert from "node:assert/strict";
import { test } from "node:test";
import { connectedClient } from "../../../test/fakes/machined/client.ts";
import { baseConfig, vipNetwork } from "../../../test/fakes/machined/configs.ts";
import { DEFAULT_MAC, DEFAULT_UUID } from "../../../test/fakes/machined/options.ts";
import { Status } from "../../../test/fakes/machined/status.ts";
import { TYPES } from "../../../test/fakes/machined/store.ts";

const lease = { address: "192.0.2.50/24", gateway: "192.0.2.1", hostname: "n1.example", nameservers: ["192.0.2.53"] };
const config = baseConfig({ network: vipNetwork(true) });
const leased = { nics: [{ name: "eth0", mac: DEFAULT_MAC, lease }], config };
const late = { name: "eth1", mac: "00:50:56:aa:00:02" };
const linkNames = (talos) => talos.snapshot.current?.links.map(({ name }) => name);

function snapshotsOf(talos, t) {
  const seen = [];
  talos.snapshot.subscribe((snapshot) => seen.push(snapshot), t.signal);
  return seen;
}

for (const version of ["v1.10.9", "v1.12.6", "v1.14.0-rc.1"]) {
  test(`the Snapshot has every part of a ${version} node`, async (t) => {
    const text = baseConfig({ version, network: vipNetwork(true) });
    const { talos } = await connectedClient(t, { ...leased, config: text, version, running: true, metaNetwork: "{}" });
    const { links, addresses, addressSpecs, routes, ...rest } = talos.snapshot.current;
    assert.deepEqual(rest, {
      talosVersion: version,
      platform: "nocloud",
      stage: "running",
      operators: [
        { kind: "dhcp4", link: "eth0", layer: "configuration" },
        { kind: "vip", link: "eth0", layer: "configuration", vip: "192.0.2.10" },
      ],
      hostname: "n1",
      domain: "example",
      namesBelowConfig: [{ name: "n1", layer: "operator", link: "eth0" }],
      platformAddresses: [],
      platformLinks: [],
      nodeIps: ["192.0.2.50"],
      nameservers: ["192.0.2.53"],
      searchDomains: ["example"],
      config: { active: { version: 1, text }, persistent: { version: 1, text } },
      services: ["apid", "containerd", "cri", "etcd", "ext-talos-guest-agent", "kubelet", "machined"],
      meta: { network: "{}" },
      systemUuid: DEFAULT_UUID,
    });
    assert.deepEqual([links[0].name, links[1].permanentMac], ["lo", DEFAULT_MAC]);
    assert.deepEqual(addresses[0], { address: lease.address, link: "eth0", scope: "global", flags: ["permanent"] });
    assert.deepEqual(addressSpecs[0], { address: lease.address, link: "eth0", layer: "operator" });
    assert.deepEqual(
      routes.find(({ via }) => via),
      { to: "0.0.0.0/0", via: "192.0.2.1", link: "eth0", table: "main", metric: 1024 },
    );
  });
}

test("changes come by watch, the other parts keep their identity, and an idle client sets no timer", async (t) => {
  const { talos, node, clock } = await connectedClient(t, leased);
  const [before, calls] = [talos.snapshot.current, node.calls.length];
  node.addNic(late);
  await clock.advance(10);
  assert.deepEqual(linkNames(talos), ["lo", "eth0", "eth1"]);
  assert.equal(talos.snapshot.current.config, before.config);
  assert.equal(talos.snapshot.current.links[1], before.links[1]);
  node.setNics(leased.nics);
  await clock.advance(10);
  assert.deepEqual(talos.snapshot.current, before);
  assert.deepEqual([node.calls.length, clock.pendingTimers], [calls, 0]);
});

for (const how of ["errored", "status"]) {
  test(`a watch that ends (${how}) starts afresh, and no Snapshot is missing or half stale`, async (t) => {
    const { talos, node, clock, api } = await connectedClient(t, { ...leased, nics: [...leased.nics, late] });
    const [seen, open] = [snapshotsOf(talos, t), api.openCalls];
    node.breakWatches("link", how);
    await clock.advance(2);
    node.setNics(leased.nics);
    await clock.advance(1000);
    assert.deepEqual([seen.length, api.openCalls], [1, open]);
    assert.deepEqual(linkNames(talos), ["lo", "eth0"]);
    assert.ok(!seen[0].addresses.some(({ link }) => link === "eth1"));
  });
}

test("while Talos is away there is no Snapshot, and tries slow down to one in three seconds", async (t) => {
  const { talos, node, clock, setReachable, transport, lines } = await connectedClient(t, leased);
  const dialled = t.mock.method(transport, "socket");
  setReachable(false);
  await clock.advance(500);
  assert.equal(talos.snapshot.current, undefined);
  const early = dialled.mock.callCount();
  await clock.advance(300_000);
  assert.ok(early >= 4 && dialled.mock.callCount() - early <= 103, `${early}, then ${dialled.mock.callCount()}`);
  node.addNic(late);
  setReachable(true);
  await clock.advance(3100);
  assert.deepEqual(linkNames(talos), ["lo", "eth0", "eth1"]);
  assert.deepEqual(lines, ["debug cannot watch the node: Talos is not reachable"]);
});

test("a machined that hangs on connection is tried again, and no call is left behind", async (t) => {
  const { talos, clock, api } = await connectedClient(t, leased);
  const open = api.openCalls;
  api.dropConnections();
  api.hang();
  await clock.advance(100_000);
  assert.equal(talos.snapshot.current, undefined);
  api.resume();
  await clock.advance(20_000);
  assert.deepEqual([linkNames(talos), api.openCalls], [["lo", "eth0"], open]);
});

test("a watch that fails at its start is retried before there is a Snapshot", async (t) => {
  const { talos, clock, api } = await connectedClient(t, leased);
  const [before, seen] = [talos.snapshot.current, snapshotsOf(talos, t)];
  api.dropConnections();
  for (let count = 0; count < 15; count++) api.failNext("Watch", Status.internal);
  await clock.advance(1000);
  assert.deepEqual(seen, [undefined, before]);
});

test("a type that Talos does not serve is left out, and not asked for again", async (t) => {
  const { talos, node, clock } = await connectedClient(t, { ...leased, deniedTypes: [TYPES.service[1]] });
  await clock.advance(60_000);
  assert.deepEqual([linkNames(talos), talos.snapshot.current.services], [["lo", "eth0"], undefined]);
  assert.equal(node.calls.filter(({ type }) => type === TYPES.service[1]).length, 1);
});

for (const kind of ["config", "operator", "addressSpec"]) {
  test(`without ${TYPES[kind][1]} there is no Snapshot, and one warning`, async (t) => {
    const { talos, clock, lines } = await connectedClient(t, { ...leased, deniedTypes: [TYPES[kind][1]] });
    await clock.advance(60_000);
    assert.equal(talos.snapshot.current, undefined);
    const warnings = lines.filter((line) => line.startsWith("warn"));
    assert.deepEqual(warnings, ["warn cannot watch the node: Talos denies permission"]);
  });
}

test("a pod's link makes no Snapshot, until it gets a global address or something else changes", async (t) => {
  const { talos, node, clock } = await connectedClient(t, leased);
  await clock.advance(1000);
  const seen = snapshotsOf(talos, t);
  const links = ["lxc1", "cilium_host"].map((name) => ({ name, kind: "veth" }));
  node.addForeign({ links });
  await clock.advance(1000);
  node.addForeign({ addresses: [{ link: "lxc1", address: "fe80::1/64", scope: "link" }] });
  await clock.advance(1000);
  assert.deepEqual(seen, []);
  node.addForeign({ addresses: [{ link: "cilium_host", address: "10.244.0.1/32" }] });
  await clock.advance(1000);
  assert.deepEqual(linkNames(talos), ["lo", "eth0", "lxc1", "cilium_host"]);
});

test("a pod that goes makes no Snapshot, though its address and routes go after its link", async (t) => {
  const { talos, node, clock } = await connectedClient(t, leased);
  const addresses = [{ link: "lxc1", address: "fe80::1/64", scope: "link" }];
  node.addForeign({ links: [{ name: "lxc1", kind: "veth" }], addresses });
  await clock.advance(1000);
  const seen = snapshotsOf(talos, t);
  const releases = [node.store.address.holdEvents(), node.store.route.holdEvents()];
  node.removeForeign("lxc1");
  await clock.advance(1000);
  for (const release of releases) release();
  await clock.advance(1000);
  assert.deepEqual(seen, []);
  node.addNic(late);
  await clock.advance(1000);
  assert.ok(!JSON.stringify(seen.at(-1)).includes("lxc1"));
});

test("a malformed resource is skipped with one warning", async (t) => {
  const { talos, node, clock, lines } = await connectedClient(t, leased);
  node.store.link.write("bad0", {}, "index: [\n");
  node.store.link.write("bad1", {}, "");
  await clock.advance(10);
  assert.deepEqual(linkNames(talos), ["lo", "eth0"]);
  assert.equal(lines.filter((line) => line.startsWith("warn")).length, 1);
});

test("META counts as unknown, not as empty, until Talos has loaded it", async (t) => {
  const { talos, node, clock } = await connectedClient(t, { holdMeta: true, metaNetwork: "a: b\nc: d\n" });
  const seen = snapshotsOf(talos, t);
  assert.equal(talos.snapshot.current.meta, undefined);
  node.loadMeta();
  await clock.advance(100);
  assert.deepEqual(
    seen.flatMap(({ meta }) => meta ?? []),
    [{ network: "a: b\nc: d\n" }],
  );
});

test("an abort ends every watch and timer", async () => {
  const stop = new AbortController();
  const { clock, api } = await connectedClient(stop, leased);
  assert.ok(api.openCalls > 0);
  stop.abort();
  await clock.advance(10);
  assert.deepEqual([api.openCalls, clock.pendingTimers], [0, 0]);
});

test("a write that a hang held up is seen after the changes that were made meanwhile", async (t) => {
  const [first, theirs, ours] = ["", "# theirs\n", "# ours\n"].map((comment) => baseConfig() + comment);
  const { talos, node, api, clock } = await connectedClient(t, { config: first });
  api.hang();
  const applied = talos.applyConfig(ours, t.signal);
  await clock.advance(10);
  node.applyAsUser(theirs);
  api.resume();
  await clock.run(applied);
  await clock.advance(10);
  assert.equal(talos.snapshot.current.config.active.text, ours);
});
