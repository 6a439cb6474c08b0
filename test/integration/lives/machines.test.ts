import assert from "node:assert/strict";
import { installedNode, joinedNode, lives } from "./life.ts";
import {
  ADDRESS,
  discOf,
  EVERY_KIND,
  ipv4,
  KINDS,
  NICS,
  OTHER_NICS,
  OTHER_UUID,
  STORAGE,
  WITH_STORAGE,
} from "./networks.ts";

// New metadata, restores, clones and replaced NICs.

const NEW = "192.0.2.66/24";
const moved = (kind, name) => [
  ...kind.items.map((item) =>
    item.replace(kind.address, NEW).replace(`gateway ${kind.gateway}`, "gateway 192.0.2.1").replace("node-1", name),
  ),
];

lives("machines that change", (test) => {
  for (const [name, kind] of EVERY_KIND) {
    const item = name === "dhcp" ? "DHCP" : kind.address;

    test(`${name}: new metadata takes the old address away, and the log says why`, async (t) => {
      const life = await installedNode(t, { kind });
      life.insert(kind.discWith(ipv4(NEW)));
      await life.reboot();
      life.assertInForce(moved(kind, "node-1"));
      life.assertLoggedRemoval(item, /metadata/);
      life.assertWrites(2);
    });

    test(`${name}: a restore with a new UUID, the same MACs and no disc keeps everything`, async (t) => {
      const life = await installedNode(t, { kind });
      life.eject();
      await life.reboot({ uuid: OTHER_UUID });
      life.assertUnharmed();
      life.assertState("applied");
      await life.apply(life.userConfig);
      life.assertUnharmed();
    });

    test(`${name}: a clone with new MACs and no disc keeps neither address nor name`, async (t) => {
      const life = await installedNode(t, { kind });
      life.eject();
      await life.reboot({ uuid: OTHER_UUID, nics: OTHER_NICS });
      life.assertInForce([]);
      assert.doesNotMatch(life.node.stateConfig, /node-1|192\.0\.2\.21|db8::21/);
      life.assertLoggedRemoval("node-1", /clone/);
    });

    test(`${name}: replaced NICs are degraded until metadata says where the address goes`, async (t) => {
      const life = await installedNode(t, { kind });
      life.eject();
      await life.reboot({ nics: OTHER_NICS });
      life.assertState("degraded", new RegExp(NICS[0].mac));
      assert.deepEqual([life.node.hostname, life.taken], ["node-1", []]);
      life.insert(kind.discWith(ipv4(NEW), "node-1", OTHER_NICS));
      await life.reboot();
      life.assertInForce(moved(kind, "node-1"));
      life.assertState("applied");
    });
  }

  test("a restore with its disc keeps everything", async (t) => {
    const life = await installedNode(t);
    await life.reboot({ uuid: OTHER_UUID });
    life.assertUnharmed();
  });

  test("a restored node whose NICs are replaced later is no clone", async (t) => {
    const life = await installedNode(t);
    life.eject();
    await life.reboot({ uuid: OTHER_UUID });
    await life.reboot({ nics: OTHER_NICS });
    life.assertState("degraded");
    assert.equal(life.node.hostname, "node-1");
  });

  test("a restore whose NIC comes late is no clone", async (t) => {
    const life = await installedNode(t);
    life.eject();
    await life.boot({ uuid: OTHER_UUID, nics: [NICS[2]] });
    await life.catchUp();
    life.node.setNics(NICS);
    await life.join();
    life.assertUnharmed();
  });

  test("a clone with its parent's MACs and metadata for another machine takes that, and the log says why", async (t) => {
    const life = await installedNode(t);
    life.insert(KINDS.nic.discWith(ipv4(NEW), "other"));
    await life.reboot({ uuid: OTHER_UUID });
    life.assertInForce(moved(KINDS.nic, "other"));
    life.assertLoggedRemoval(ADDRESS, /clone/);
  });

  test("a clone with its parent's MACs and only another name sheds the parent's address", async (t) => {
    const life = await installedNode(t);
    life.insert({ "meta-data": "local-hostname: other\n" });
    await life.reboot({ uuid: OTHER_UUID });
    life.assertInForce(["name other"]);
  });

  test("new metadata without the storage NIC takes that address alone", async (t) => {
    const life = await installedNode(t, { kind: WITH_STORAGE });
    life.insert(KINDS.nic.disc);
    await life.reboot();
    life.assertInForce(KINDS.nic.items);
    assert.deepEqual(life.taken, [`${STORAGE} on eth1`]);
    life.assertLoggedRemoval(STORAGE, /metadata/);
  });

  test("an unplugged NIC is degraded, naming the address, and applied when it is back", async (t) => {
    const life = await joinedNode(t, { kind: WITH_STORAGE });
    life.node.setNics([NICS[0]]);
    assert.match((await life.untilState("degraded")).cause, /198\.51\.100\.21/);
    life.node.setNics(NICS);
    await life.untilState("applied");
    life.assertUnharmed();
    life.assertWrites(1);
  });

  for (const name of ["nic", "bond", "bridge", "vlan"]) {
    test(`${name}: NICs that come back under other names keep the address, with no disc`, async (t) => {
      const life = await installedNode(t, { kind: KINDS[name] });
      life.eject();
      await life.reboot({
        platform: "metal",
        nics: NICS.map((nic) => ({ ...nic, name: nic.name.replace("eth", "ens") })),
      });
      life.assertInForce(life.kind.items.map((item) => item.replace("eth", "ens")));
      life.assertState("applied");
    });
  }

  for (const [what, ethernets] of [
    ["by its name", { eth0: ipv4() }],
    ["by a DHCP glob", { all: { match: { name: "eth*" }, dhcp4: true, nameservers: ipv4().nameservers } }],
  ]) {
    test(`a replaced NIC that the metadata selects ${what} takes the old one's place`, async (t) => {
      const { lease } = KINDS.dhcp.nics[0];
      const kind = { ...KINDS.dhcp, disc: discOf({ ethernets }), nics: [{ ...NICS[0], lease }] };
      const life = await installedNode(t, { kind });
      await life.reboot({ nics: [{ ...OTHER_NICS[0], lease }] });
      life.assertInForce(kind.items);
      life.assertState("applied");
    });
  }
});
