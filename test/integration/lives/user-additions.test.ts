import assert from "node:assert/strict";
import { baseConfig } from "../../fakes/machined/configs.ts";
import { document, installedNode, interfaces, joinedNode, lives } from "./life.ts";
import { discOf, EVERY_KIND, KINDS, NAMES, NICS } from "./networks.ts";

// What a user adds beside the agent's entries takes nothing away.

const SECOND = "192.0.2.99/24";
const IPV6 = "2001:db8:1::99/64";
const otherFamily = ({ address }) => (address.includes(":") ? SECOND : IPV6);
const mtuOf = (life, link) => life.node.network.links.find(({ name }) => name === link).mtu;

lives("a user's additions", (test) => {
  for (const [name, kind] of EVERY_KIND) {
    for (const address of [IPV6, SECOND]) {
      test(`${name}: ${address} added by a patch stands beside ours, and undoing it restores the start`, async (t) => {
        const life = await joinedNode(t, { kind });
        const before = life.node.config;
        await life.patch(interfaces(kind.entry({ addresses: [address] })));
        life.assertUnharmed(`${address} on ${kind.link}`);
        life.assertState("applied");
        life.eject();
        await life.reboot();
        life.assertUnharmed(`${address} on ${kind.link}`);
        await life.apply(before);
        life.assertUnharmed();
        life.assertWrites(1);
      });
    }

    test(`${name}: the other family in a whole config stands beside ours, and can be undone with no disc`, async (t) => {
      const life = await joinedNode(t, { kind });
      const address = otherFamily(kind);
      await life.apply(life.whole(interfaces(kind.entry({ addresses: [address] }))));
      life.assertUnharmed(`${address} on ${kind.link}`);
      life.eject();
      await life.reboot();
      await life.apply(life.userConfig);
      life.assertUnharmed();
      life.assertState("applied");
      life.assertWrites(3);
    });

    test(`${name}: a VIP and an MTU on our link change only what they set`, async (t) => {
      const life = await joinedNode(t, { kind });
      await life.patch(interfaces(kind.entry({ vip: { ip: "192.0.2.10" } })));
      life.assertUnharmed();
      await life.patch(interfaces(kind.entry({ mtu: 1400 })));
      life.eject();
      await life.reboot();
      life.assertUnharmed();
      life.assertState("applied");
      assert.equal(mtuOf(life, kind.link), 1400);
      life.assertWrites(1);
    });

    test(`${name}: a VIP and an MTU on our link in a whole config change only what they set`, async (t) => {
      const life = await joinedNode(t, { kind });
      await life.apply(life.whole(interfaces(kind.entry({ vip: { ip: "192.0.2.10" }, mtu: 1400 }))));
      life.assertUnharmed();
      life.assertState("applied");
      assert.equal(mtuOf(life, kind.link), 1400);
    });
  }

  for (const [what, change, ...added] of [
    ["an address in our own entry", (entry) => entry.addresses.push(SECOND), `${SECOND} on eth0`],
    ["a VIP in our own entry", (entry) => Object.assign(entry, { vip: { ip: "192.0.2.10" } })],
    [
      "an address in a LinkConfig",
      document("LinkConfig", { name: "eth0", addresses: [{ address: SECOND }] }),
      `${SECOND} on eth0`,
    ],
    [
      "a VLAN on our NIC",
      interfaces({ interface: "eth0", vlans: [{ vlanId: 9, addresses: ["198.51.100.9/24"] }] }),
      "198.51.100.9/24 on eth0.9",
    ],
    [
      "a route in our own entry",
      (entry) => entry.routes.push({ network: "10.0.0.0/8", gateway: "192.0.2.2" }),
      "gateway 192.0.2.2 on eth0",
    ],
    ["a Layer2VIPConfig", document("Layer2VIPConfig", { name: "192.0.2.10", link: "eth0" })],
  ]) {
    test(`${what} causes no write`, async (t) => {
      // With more NICs, a link document would end their default DHCP, and our route's metric would follow.
      const life = await joinedNode(t, { nics: [NICS[0]] });
      await (typeof change === "string" ? life.patch(change) : life.editOurEntry(change));
      await life.reboot();
      life.assertUnharmed(...added);
      life.assertWrites(1);
    });
  }

  test("a second address that was seen beside ours is no renumbering in a later whole config", async (t) => {
    const life = await joinedNode(t);
    const patch = interfaces({ interface: "eth0", addresses: [SECOND] });
    await life.patch(patch);
    await life.apply(life.whole(patch));
    life.assertUnharmed(`${SECOND} on eth0`);
  });

  const STORAGE_NICS = [...NICS.slice(0, 2), { ...NICS[2], driver: "mlx5_core", vendorId: "0x15b3" }];
  const aliased = [
    document("LinkAliasConfig", { name: "storage", selector: { match: 'link.vendor_id == "0x15b3"' } }),
    document("LinkConfig", { name: "storage", addresses: [{ address: "198.51.100.9/24" }] }),
  ].join("---\n");
  const globbed = interfaces({ deviceSelector: { driver: "vmxnet?" }, addresses: ["198.51.100.9/24"] });
  for (const [what, patch, ...added] of [
    ["a storage alias by vendor", aliased, "198.51.100.9/24 on eth2"],
    ["the glob `vmxnet?`, which Talos matches with nothing,", globbed],
  ]) {
    for (const how of ["patch", "whole config"]) {
      for (const name of how === "patch" ? ["nic"] : ["nic", "bond", "vlan"]) {
        test(`${name}: ${what} in a ${how} does not claim our NIC`, async (t) => {
          const life = await joinedNode(t, { kind: KINDS[name], nics: STORAGE_NICS });
          await (how === "patch" ? life.patch(patch) : life.apply(life.whole(patch)));
          life.assertUnharmed(...added);
          life.assertState("applied");
        });
      }
    }
  }

  for (const [name, kind] of EVERY_KIND) {
    test(`${name}: a storage alias by vendor does not claim our NIC on a node with no such NIC`, async (t) => {
      const life = await joinedNode(t, { kind });
      await life.patch(aliased);
      life.assertUnharmed();
      await life.apply(life.whole(aliased));
      life.assertUnharmed();
      life.assertState("applied");
    });
  }

  for (const version of ["v1.12.6", "v1.14.0"]) {
    test(`on ${version} Talos accepts a ResolverConfig and a HostnameConfig beside ours, and they win`, async (t) => {
      const life = await joinedNode(t, { version });
      await life.patch(document("ResolverConfig", { nameservers: [{ address: "192.0.2.54" }] }));
      await life.patch(document("HostnameConfig", { auto: "off", hostname: "theirs" }));
      await life.reboot();
      assert.ok(life.inForce.includes("name server 192.0.2.54"));
      assert.deepEqual([life.node.hostname, life.node.addresses(), life.taken], ["theirs", [life.kind.address], []]);
    });
  }

  test("Talos 1.12 accepts a HostnameConfig on a node whose config had none", async (t) => {
    const config = baseConfig().replace(/---\n.*\nkind: HostnameConfig\n.*\n/, "");
    const life = await joinedNode(t, { config });
    await life.patch(document("HostnameConfig", { hostname: "theirs" }));
    assert.deepEqual([life.node.hostname, life.node.addresses()], ["theirs", [life.kind.address]]);
  });

  test("an installed node whose config is in the form of 1.11 gets no newer kind, so it can roll back", async (t) => {
    const life = await installedNode(t, { version: "v1.11.1" });
    await life.reboot({ version: "v1.12.6" });
    await life.apply(life.userConfig);
    await life.reboot({ version: "v1.11.1" });
    life.assertUnharmed();
  });

  test("a pod that takes an SR-IOV NIC which a DHCP glob matches causes no write", async (t) => {
    const leased = { ...NICS[0], lease: { address: "192.0.2.21/24" } };
    const functions = NICS.slice(1).map((nic) => ({ ...nic, driver: "iavf" }));
    const disc = discOf({ ethernets: { all: { match: { name: "eth*" }, dhcp4: true } } });
    const kind = { disc, items: ["192.0.2.21/24 on eth0", NAMES[0]], nics: [leased, ...functions] };
    const life = await joinedNode(t, { kind });
    for (const nics of [[leased, functions[0]], kind.nics, [leased], kind.nics]) {
      life.node.setNics(nics);
      await life.settle();
      life.assertState("applied");
    }
    life.assertUnharmed();
    life.assertWrites(1);
  });

  for (const [name, kind] of EVERY_KIND) {
    test(`${name}: deleting the ledger makes the entries the user's, with no write`, async (t) => {
      const life = await joinedNode(t, { kind });
      await life.edit((_, all) =>
        all.splice(
          all.findIndex(({ name }) => name === "talos-guest-agent-ledger"),
          1,
        ),
      );
      life.assertWrites(1);
      await life.reboot();
      life.assertUnharmed();
      life.assertWrites(1);
    });
  }
});
