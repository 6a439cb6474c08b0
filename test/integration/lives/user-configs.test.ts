import assert from "node:assert/strict";
import { baseConfig } from "../../fakes/machined/configs.ts";
import { document, installedNode, interfaces, joinedNode, lives, newNode } from "./life.ts";
import { ADDRESS, discOf, ethernet, ipv4, KINDS, NICS } from "./networks.ts";

// Configs in the forms that people publish, beside metadata.

const GATEWAY = { network: "0.0.0.0/0", gateway: "192.0.2.1" };
const REPEATED = { addresses: [ADDRESS], routes: [GATEWAY] };
const mtuOf = ({ node }, name) => node.network.links.find((link) => link.name === name).mtu;

function bestGateway({ node }) {
  const routes = node.network.routes.filter(({ to }) => to === "0.0.0.0/0");
  return routes.toSorted((a, b) => a.metric - b.metric).map(({ via }) => via);
}

lives("the configs that people have", (test) => {
  for (const [label, patch] of [
    ["interface: ens18", interfaces({ interface: "ens18", ...REPEATED })],
    ["hardwareAddr", interfaces({ deviceSelector: { hardwareAddr: NICS[0].mac.toUpperCase() }, ...REPEATED })],
    ["interface: ens19", interfaces({ interface: "ens19", vlans: [{ vlanId: 7, ...REPEATED }] })],
    ["interface: bond0", interfaces({ interface: "bond0", bond: { interfaces: ["eno1", "eno2"] }, ...REPEATED })],
    ["LinkConfig ens18", document("LinkConfig", { name: "ens18", addresses: [{ address: ADDRESS }] })],
  ]) {
    test(`the metadata's address on ${label}, which selects no NIC, takes nothing away`, async (t) => {
      const life = await joinedNode(t, { nics: NICS.slice(0, 1) });
      await life.patch(patch);
      await life.untilInForce(...life.kind.items);
      assert.ok(!life.taken.some((item) => item.startsWith(ADDRESS)), `${life.taken}`);
      assert.match(JSON.stringify(life.status.warnings), new RegExp(`${label}.* selects no NIC`));
      await life.reboot();
      await life.untilInForce(...life.kind.items);
    });
  }

  const nics = NICS.map((nic, at) => ({ ...nic, altNames: [`enp${at}s0`], busPath: `0000:0${at}:00.0` }));
  for (const [name, used, match, version] of [
    ["storage", "storage", 'link.bus_path.startsWith("0000:01")', "v1.12.6"],
    ["storage", "storage", '"enp1s0" in link.alt_names', "v1.12.6"],
    ["net%d", "net1", "true", "v1.13.4"],
  ]) {
    test(`the alias ${name} by ${match} claims only the NIC that Talos picks`, async (t) => {
      const documents = [
        document("LinkAliasConfig", { name, selector: { match } }),
        document("LinkConfig", { name: used, addresses: [{ address: "198.51.100.5/24" }] }),
      ];
      const life = await joinedNode(t, { version, nics, documents });
      life.assertUnharmed("198.51.100.5/24 on eth1");
    });
  }

  for (const [altName, addresses] of [
    ["enp0s0", undefined],
    ["enp1s0", [ADDRESS]],
  ]) {
    test(`an alias for ${altName} that Talos has yet to show is evaluated`, async (t) => {
      const documents = [
        document("LinkAliasConfig", { name: "lan", selector: { match: `"${altName}" in link.alt_names` } }),
        document("LinkConfig", { name: "lan", addresses: [{ address: "198.51.100.5/24" }] }),
      ];
      const life = await newNode(t, { nics, documents, holdConfig: true });
      life.node.lagStatuses(true);
      life.node.acquireConfig();
      life.startAgent();
      await life.until("the write", () => life.writes === 1);
      assert.deepEqual(life.config.entries[0]?.addresses, addresses);
    });
  }

  const storage = { interface: "eth1", addresses: ["198.51.100.5/24"] };
  const lease = { address: "198.51.100.5/24", gateway: "198.51.100.1" };
  for (const [what, entry] of [
    ["route", { ...storage, routes: [{ network: "0.0.0.0/0", gateway: lease.gateway, metric: 2048 }] }],
    ["lease", { interface: "eth1", dhcp: true, dhcpOptions: { routeMetric: 4096 } }],
  ]) {
    test(`a ${what} that the user has demoted ranks behind the metadata's gateway`, async (t) => {
      const config = baseConfig({ network: `interfaces: [${JSON.stringify(entry)}]` });
      const life = await joinedNode(t, { config, nics: [NICS[0], { ...NICS[1], lease }] });
      assert.deepEqual(bestGateway(life), ["192.0.2.1", lease.gateway]);
    });
  }

  for (const [kind, entry] of [
    [KINDS.nic, "interface: eth0"],
    [KINDS.bond, "interface: bond0, bond: {mode: active-backup, interfaces: [eth0, eth1]}"],
  ]) {
    test(`a config that only repeats the address of ${kind.link} gets the gateway`, async (t) => {
      const config = baseConfig({ network: `interfaces: [{${entry}, addresses: [${ADDRESS}]}]` });
      (await joinedNode(t, { kind, config })).assertUnharmed();
    });
  }

  test("an empty list of search domains stays empty", async (t) => {
    const disc = discOf({ ethernets: ethernet(0, { ...ipv4(), nameservers: { search: ["lab.example"] } }) });
    const life = await newNode(t, { version: "v1.14.0", platform: "metal", disc });
    life.node.patchAsUser(document("ResolverConfig", { searchDomains: { domains: [] } }));
    life.startAgent();
    await life.untilInForce(`${ADDRESS} on eth0`);
    await life.join();
    assert.deepEqual(life.node.store.resolver.get("resolvers").spec.searchDomains, []);
  });

  test("the user's MTU for a VLAN holds, though the agent's item is the later one", async (t) => {
    const config = baseConfig({ network: "interfaces: [{interface: eth0, vlans: [{vlanId: 7, mtu: 1400}]}]" });
    const life = await installedNode(t, { kind: KINDS.vlan, config });
    await life.reboot();
    assert.equal(mtuOf(life, "eth0.7"), 1400);
  });

  test("the metadata's MTU for a VLAN holds, though the user's item came later", async (t) => {
    const life = await joinedNode(t, { kind: KINDS.vlan, disc: KINDS.vlan.discWith({ ...ipv4(), mtu: 1300 }) });
    await life.patch(interfaces(KINDS.vlan.entry({ vip: { ip: "192.0.2.9" } })));
    await life.reboot();
    assert.equal(mtuOf(life, "eth0.7"), 1300);
    life.assertWrites(2);
  });

  test("a VLAN that the user lists under an alias gets its address there, and is not made twice", async (t) => {
    const alias = { name: "lan", selector: { match: `mac(link.permanent_addr) == "${NICS[0].mac}"` } };
    const network = "interfaces: [{interface: lan, vlans: [{vlanId: 7}]}]";
    const config = baseConfig({ network, documents: [document("LinkAliasConfig", alias)] });
    const kind = { ...KINDS.vlan, items: [`${ADDRESS} on lan.7`, "gateway 192.0.2.1 on lan.7"] };
    const { node } = await joinedNode(t, { kind, config });
    assert.deepEqual(
      node.network.links.flatMap(({ kind, name }) => (kind === "vlan" ? name : [])),
      ["lan.7"],
    );
  });
});
