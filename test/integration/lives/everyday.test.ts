import assert from "node:assert/strict";
import { baseConfig } from "../../fakes/machined/configs.ts";
import { document, installedNode, interfaces, joinedNode, lives, newNode, settings } from "./life.ts";
import {
  ADDRESS,
  discOf,
  EVERY_KIND,
  ethernet,
  ipv4,
  KINDS,
  NICS,
  OTHER_UUID,
  STORAGE,
  WITH_STORAGE,
} from "./networks.ts";

// Ordinary events that must not cut a node off, rename it or make the status lie.

const NEW = "192.0.2.66/24";
const label = "machine: {nodeLabels: {team: blue}}";

lives("everyday events", (test) => {
  for (const [name, kind] of EVERY_KIND) {
    test(`${name}: a patch that has nothing to do with the network causes no write`, async (t) => {
      const life = await joinedNode(t, { kind });
      await life.patch(label);
      life.assertUnharmed();
      life.assertWrites(1);
      life.insert(kind.discWith(ipv4(NEW)));
      await life.reboot();
      assert.deepEqual(life.node.addresses(), [NEW]);
    });
  }

  for (const line of ["HOSTNAME=never", "SOURCES=none", "SOURCES=guestinfo", "MODE=aply", "PIN_NODE_IP=false"]) {
    test(`${line} on a joined node takes neither its name nor its address`, async (t) => {
      const life = await joinedNode(t);
      await life.patch(settings(line));
      await life.reboot();
      life.assertUnharmed();
    });
  }

  for (const platform of ["nocloud", "metal"]) {
    test(`on ${platform} a try that renumbers the node leaves no trace once it is rolled back`, async (t) => {
      const life = await joinedNode(t, { platform });
      life.eject();
      life.node.applyAsUser(life.whole(interfaces({ interface: "eth0", addresses: [NEW] })), "try", 1500);
      await life.until("the rollback", () => life.node.config === life.node.stateConfig);
      await life.catchUp();
      await life.settle();
      life.assertInForce(life.kind.items);
      life.assertState("applied");
      await life.apply(life.userConfig);
      life.assertInForce(life.kind.items);
    });

    test(`on ${platform} a reset node with no disc is reachable, and has its name when it joins again`, async (t) => {
      const life = await installedNode(t, { platform });
      life.eject();
      life.node.stateConfig = undefined;
      await life.boot({ config: undefined });
      await life.catchUp();
      if (platform === "metal") life.assertUnharmed();
      life.node.applyAsUser(life.userConfig);
      await life.untilInForce(...life.kind.items);
    });

    test(`on ${platform} a reset node takes the name and address of its new metadata`, async (t) => {
      const life = await installedNode(t, { platform });
      life.insert(KINDS.nic.discWith(ipv4(NEW), "other"));
      life.node.stateConfig = undefined;
      await life.reboot();
      assert.deepEqual([life.node.addresses(), life.node.hostname], [[NEW], "other"]);
    });

    test(`on ${platform} another node's live config does not cut this node off`, async (t) => {
      const nics = NICS.map((nic) => ({ ...nic, mac: nic.mac.replace(":aa:", ":cc:") }));
      const disc = KINDS.nic.discWith(ipv4(NEW), "other", nics);
      const kind = { disc, nics, items: [`${NEW} on eth0`, "name other"] };
      const [life, other] = await Promise.all([joinedNode(t, { platform }), joinedNode(t, { kind, uuid: OTHER_UUID })]);
      life.eject();
      await life.reboot();
      await life.apply(other.node.config);
      life.assertInForce(life.kind.items);
    });

    test(`on ${platform} an old copy of the node's own config does not bring an old address back`, async (t) => {
      const life = await installedNode(t, { platform });
      const old = life.node.stateConfig;
      life.insert(KINDS.nic.discWith(ipv4(NEW)));
      await life.reboot();
      await life.apply(old);
      assert.deepEqual([life.node.addresses(), life.node.hostname], [[NEW], "node-1"]);
    });
  }

  test("a whole config while the agent is down is repaired by the next agent, with no disc", async (t) => {
    const life = await joinedNode(t);
    life.eject();
    await life.agent.kill();
    life.node.applyAsUser(life.userConfig);
    await life.reboot();
    life.assertUnharmed();
  });

  test("a whole config that spells out our address keeps it, with the gateway and the name", async (t) => {
    const life = await joinedNode(t);
    life.eject();
    await life.apply(life.whole(interfaces({ interface: "eth0", addresses: [ADDRESS] })));
    await life.reboot();
    life.assertUnharmed();
    await life.apply(life.userConfig);
    life.assertUnharmed();
  });

  for (const [what, patch] of [
    ["DHCP on our NIC", interfaces({ interface: "eth0", dhcp: true })],
    ["DHCP on every NIC", interfaces({ deviceSelector: { physical: true }, dhcp: true })],
    ["a DHCPv4Config for another NIC", document("DHCPv4Config", { name: "eth1" })],
    ["a link-local address on our NIC", interfaces({ interface: "eth0", addresses: ["169.254.20.10/32"] })],
    ["an address on the loopback link", interfaces({ interface: "lo", addresses: ["198.51.100.200/32"] })],
    ["an address for a NIC that this node lacks", interfaces({ interface: "ens224", addresses: [NEW] })],
  ]) {
    test(`a whole config with ${what} leaves our address, gateway and name`, async (t) => {
      const life = await joinedNode(t);
      await life.apply(life.whole(patch));
      assert.deepEqual(
        life.kind.items.filter((item) => !life.inForce.includes(item)),
        [],
      );
      life.assertState("applied");
    });
  }

  test("the user's default route on another NIC leaves our address and gateway", async (t) => {
    const life = await joinedNode(t);
    const routes = [{ network: "0.0.0.0/0", gateway: "198.51.100.1", metric: 2000 }];
    await life.patch(interfaces({ interface: "eth1", addresses: [STORAGE], routes }));
    life.assertUnharmed(`${STORAGE} on eth1`, "gateway 198.51.100.1 on eth1");
  });

  test("a storage NIC that is gone at boot is degraded, and a whole config still gets the rest back", async (t) => {
    const life = await installedNode(t, { kind: WITH_STORAGE });
    await life.boot({ nics: [NICS[0]] });
    await life.catchUp();
    life.node.finishBoot();
    life.node.applyAsUser(life.userConfig);
    await life.untilInForce(...KINDS.nic.items);
    assert.match((await life.untilState("degraded")).cause, new RegExp(`198\\.51\\.100\\.21|${NICS[1].mac}`));
  });

  test("a bond with one member gone keeps its address through a whole config", async (t) => {
    const life = await installedNode(t, { kind: KINDS.bond });
    life.eject();
    await life.reboot({ nics: NICS.slice(1) });
    await life.apply(life.userConfig);
    life.assertInForce(life.kind.items.filter((item) => item !== "eth0 in bond0"));
  });

  test("a whole config is repaired though this boot's metadata was refused", async (t) => {
    const life = await installedNode(t);
    life.insert(KINDS.nic.discWith(ipv4("192.0.2.300/24")));
    await life.reboot();
    life.node.applyAsUser(life.userConfig);
    await life.untilInForce(...life.kind.items);
    await life.untilState("refused");
  });

  test("a new NIC that takes the name in the metadata does not take the address", async (t) => {
    const kind = { ...KINDS.nic, disc: discOf({ ethernets: { eth0: ipv4() } }) };
    const life = await installedNode(t, { kind, nics: [NICS[0]] });
    life.eject();
    await life.reboot({
      nics: [
        { ...NICS[1], name: "eth0" },
        { ...NICS[0], name: "eth1" },
      ],
    });
    assert.deepEqual(life.node.addresses("eth1"), [ADDRESS]);
  });

  test("metadata with only name servers states no links, and takes no address", async (t) => {
    const life = await installedNode(t);
    const network = "version: 1\nconfig:\n- {type: nameserver, address: [192.0.2.53]}\n";
    life.insert({ ...life.kind.disc, "network-config": network });
    await life.reboot();
    life.assertUnharmed();
  });

  test("a lease that never comes is not shown as applied", async (t) => {
    const life = await newNode(t, { kind: KINDS.dhcp, nics: NICS });
    life.startAgent();
    assert.match((await life.untilState("degraded")).cause, /DHCP|lease/);
    life.node.setNics(KINDS.dhcp.nics);
    await life.untilState("applied");
    life.assertUnharmed();
  });

  test("a try without our entries is not shown as applied while the address is missing", async (t) => {
    const life = await joinedNode(t);
    life.node.applyAsUser(life.userConfig, "try", 600_000);
    assert.match((await life.untilState("degraded")).cause, /192\.0\.2\.21/);
  });

  test("a node that is named by DHCP is not renamed by a name that appears in its metadata", async (t) => {
    const nics = [{ ...NICS[0], lease: { address: ADDRESS, hostname: "leased" } }];
    const disc = discOf({ ethernets: ethernet(0, { dhcp4: true }) });
    const kind = {
      disc: { ...disc, "meta-data": "instance-id: 1\n" },
      nics,
      items: [`${ADDRESS} on eth0`, "name leased"],
    };
    const life = await joinedNode(t, { kind });
    life.insert(disc);
    life.node.applyAsUser(life.userConfig, "staged");
    await life.reboot();
    life.assertUnharmed();
  });

  test("a name that the user set, and then drops from the config, gives way to ours again", async (t) => {
    const life = await joinedNode(t);
    life.eject();
    await life.apply(life.whole(document("HostnameConfig", { auto: "off", hostname: "theirs" })));
    await life.reboot();
    assert.equal(life.node.hostname, "theirs");
    await life.apply(life.userConfig);
    life.assertInForce(life.kind.items);
  });

  test("an upgrade through every version, with configs of each, keeps the name and address", async (t) => {
    const life = await installedNode(t, { version: "v1.10.9" });
    life.eject();
    for (const version of ["v1.12.6", "v1.14.0"]) {
      await life.reboot({ version });
      life.assertUnharmed();
      life.node.applyAsUser(baseConfig({ version }), "staged");
      await life.reboot();
      life.assertUnharmed();
    }
  });
});
