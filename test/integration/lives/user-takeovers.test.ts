import assert from "node:assert/strict";
import { installedNode, interfaces, joinedNode, lives } from "./life.ts";
import { ADDRESS, discOf, ethernet, ipv4, KINDS, NAMES, STATIC_KINDS, STORAGE, WITH_STORAGE } from "./networks.ts";

// A user who renumbers a link or takes it over gets that link, and nothing else changes.

const renumbered = ({ address }) => address.replace("21/", "77/");

lives("a user's takeovers", (test) => {
  for (const [name, kind] of STATIC_KINDS) {
    test(`${name}: a whole config with another address renumbers, and ours returns when it is undone`, async (t) => {
      const life = await joinedNode(t, { kind });
      const address = renumbered(kind);
      await life.apply(life.whole(interfaces(kind.entry({ addresses: [address] }))));
      const expected = kind.items.map((item) => item.replace(kind.address, address));
      life.assertInForce(expected);
      // It was the user's apply that took the address. The agent says why it does not put it back.
      assert.match(life.log, new RegExp(`${kind.address}.*: left out, as the machine config gives ${kind.link} `));
      life.eject();
      await life.reboot();
      life.assertInForce(expected);
      await life.apply(life.userConfig);
      life.assertInForce(kind.items);
      life.assertState("applied");
    });
  }

  test("a renumbering into another subnet ends our gateway too", async (t) => {
    const life = await joinedNode(t);
    const routes = [{ network: "0.0.0.0/0", gateway: "198.51.100.1" }];
    await life.apply(life.whole(interfaces({ interface: "eth0", addresses: [STORAGE], routes })));
    await life.reboot();
    life.assertInForce([`${STORAGE} on eth0`, "gateway 198.51.100.1 on eth0", ...NAMES]);
    assert.doesNotMatch(JSON.stringify(life.config.entries), /192\.0\.2\./);
  });

  test("an address that the user edits in our entry is theirs, across a reboot with the disc", async (t) => {
    const life = await joinedNode(t);
    await life.editOurEntry((entry) => Object.assign(entry, { addresses: ["192.0.2.77/24"] }));
    await life.reboot();
    life.assertInForce(["192.0.2.77/24 on eth0", "gateway 192.0.2.1 on eth0", ...NAMES]);
    assert.deepEqual(life.taken, []);
    assert.notEqual(life.status.state, "degraded");
  });

  test("a gateway that the user edits in our entry is theirs, and the address stays", async (t) => {
    const life = await joinedNode(t);
    await life.editOurEntry((entry) => Object.assign(entry.routes[0], { gateway: "192.0.2.2" }));
    await life.reboot();
    life.assertInForce([`${ADDRESS} on eth0`, "gateway 192.0.2.2 on eth0", ...NAMES]);
    assert.deepEqual(life.taken, []);
  });

  const vlans = { vlan7: { id: 7, link: "id0", addresses: [STORAGE] } };
  const withVlan = {
    disc: discOf({ ethernets: ethernet(0, ipv4()), vlans }),
    items: [...KINDS.nic.items, `${STORAGE} on eth0.7`],
  };
  const theirVlan = interfaces({ interface: "eth0", vlans: [{ vlanId: 7, addresses: ["198.51.100.77/24"] }] });
  for (const [how, takeOver] of [
    ["in a whole config", (life) => life.apply(life.whole(theirVlan))],
    [
      "by editing our entry",
      (life) => life.editOurEntry((entry) => Object.assign(entry.vlans[0], { addresses: ["198.51.100.77/24"] })),
    ],
  ]) {
    test(`a VLAN that is taken over ${how} leaves its parent's address alone`, async (t) => {
      const life = await joinedNode(t, { kind: withVlan });
      await takeOver(life);
      life.assertInForce([...KINDS.nic.items, "198.51.100.77/24 on eth0.7"]);
      await life.reboot();
      life.assertInForce([...KINDS.nic.items, "198.51.100.77/24 on eth0.7"]);
      assert.deepEqual(life.taken, []);
    });
  }

  test("a VLAN that the user also declares by a patch leaves its parent's address alone", async (t) => {
    const life = await joinedNode(t, { kind: withVlan });
    await life.patch(theirVlan);
    life.assertUnharmed("198.51.100.77/24 on eth0.7");
  });

  test("`ignore` on the storage NIC takes that NIC alone, until it is undone", async (t) => {
    const life = await installedNode(t, { kind: WITH_STORAGE });
    life.eject();
    await life.reboot();
    await life.patch(interfaces({ interface: "eth1", ignore: true }));
    life.assertInForce(KINDS.nic.items);
    await life.edit(({ machine }) => {
      machine.network.interfaces = machine.network.interfaces.filter(({ ignore }) => !ignore);
    });
    life.assertInForce(WITH_STORAGE.items);
  });

  const theirBond = { interface: "bond9", bond: { mode: "active-backup", interfaces: ["eth0", "eth1"] } };
  const theirBridge = { interface: "br9", bridge: { interfaces: ["eth0"] } };
  for (const entry of [theirBond, theirBridge]) {
    test(`our NIC in the user's ${entry.interface} with no address is degraded, until that is undone`, async (t) => {
      const life = await installedNode(t);
      life.eject();
      await life.reboot();
      await life.patch(interfaces(entry));
      life.assertState("degraded", /192\.0\.2\.21/);
      assert.match(life.status.cause, /bond|bridge|br9/);
      life.assertLoggedRemoval(ADDRESS, /machine config puts eth0 in/);
      await life.apply(life.userConfig);
      await life.untilState("applied");
      life.assertInForce(life.kind.items);
    });
  }

  test("a user who moves the address to their own bond has a healthy node", async (t) => {
    const life = await joinedNode(t);
    const routes = [{ network: "0.0.0.0/0", gateway: "192.0.2.1" }];
    await life.patch(interfaces({ ...theirBond, addresses: [ADDRESS], routes }));
    life.assertInForce([
      `${ADDRESS} on bond9`,
      "gateway 192.0.2.1 on bond9",
      "eth0 in bond9",
      "eth1 in bond9",
      ...NAMES,
    ]);
    assert.notEqual(life.status.state, "degraded");
  });

  test("a user who takes one member of our bond leaves the bond its address", async (t) => {
    const life = await joinedNode(t, { kind: KINDS.bond });
    await life.apply(life.whole(interfaces({ interface: "eth1", addresses: [STORAGE] })));
    life.assertInForce([...KINDS.bond.items.filter((item) => item !== "eth1 in bond0"), `${STORAGE} on eth1`]);
  });
});
