import assert from "node:assert/strict";
import { baseConfig } from "../../fakes/machined/configs.ts";
import { installedNode, interfaces, joinedNode, lives, newNode, RECORD, settings } from "./life.ts";
import { ADDRESS, discOf, ethernet, ipv4, itemsWith, KINDS, LEASED, NICS, STORAGE, WITH_STORAGE } from "./networks.ts";
import { filesFor } from "./sources.ts";

// What is no reason to take something away, and what a release leaves a member.

const KEEP = { platform: "metal", documents: [settings("MODE=keep-config")] };
const RELEASE = settings("MODE=release");
const withoutDns = (items) => items.filter((item) => !item.startsWith("name server")).toSorted();

lives("an address in a whole config", (test) => {
  for (const [what, address, options] of [
    ["a /32", "192.0.2.200/32", {}],
    ["a /32 on metal", "192.0.2.200/32", { platform: "metal" }],
    ["a /32 under keep-config", "192.0.2.200/32", KEEP],
    ["a /32 on a bond", "198.51.100.200/32", { kind: KINDS.bond }],
    ["a /32 on a VLAN", "198.51.100.200/32", { kind: KINDS.vlan }],
    ["a /128", "2001:db8::200/128", { kind: KINDS.ipv6 }],
    ["another subnet with no gateway", STORAGE, {}],
  ]) {
    test(`${what} cannot carry the default route, so it stands beside ours`, async (t) => {
      const life = await joinedNode(t, options);
      await life.apply(life.whole(interfaces(life.kind.entry({ addresses: [address] }))));
      life.assertUnharmed(`${address} on ${life.kind.link}`);
      life.eject();
      await life.reboot();
      life.assertUnharmed(`${address} on ${life.kind.link}`);
      life.assertState("applied");
    });
  }

  test("one on an entry that selects no NIC is not in force, and renumbers nothing", async (t) => {
    const life = await joinedNode(t);
    await life.apply(life.whole(interfaces({ interface: "ens192", addresses: ["192.0.2.77/24"] })));
    life.assertUnharmed();
  });

  for (const [what, address, items] of [
    ["another address is left alone", STORAGE, [`${STORAGE} on eth0`, "name node-1", "name server 192.0.2.53"]],
    ["the metadata's address gets the rest", ADDRESS, KINDS.nic.items],
  ]) {
    test(`before our first write, a NIC with ${what}`, async (t) => {
      const network = `interfaces: [{interface: eth0, addresses: [${address}]}]`;
      const life = await newNode(t, { config: baseConfig({ network }) });
      life.startAgent();
      await life.join();
      life.assertInForce(items);
    });
  }
});

lives("new metadata", (test) => {
  for (const [what, kind, link, disc] of [
    ["drops the bond under it", KINDS.bond, "bond0", KINDS.nic.disc],
    ["drops the bridge under it", KINDS.bridge, "br0", KINDS.nic.disc],
    ["puts its NIC into a bond", KINDS.nic, "eth1", KINDS.bond.disc],
    ["renumbers its NIC", KINDS.nic, "eth0", filesFor({ address: "192.0.2.66/24" })],
  ]) {
    test(`it does not end the user's address when it ${what}`, async (t) => {
      const life = await joinedNode(t, { kind });
      await life.patch(interfaces({ interface: link, addresses: [STORAGE] }));
      life.insert(disc);
      await life.reboot();
      assert.ok(life.inForce.includes(`${STORAGE} on ${link}`), `the user's address is gone\n${life.log}`);
      assert.ok(!life.inForce.some((item) => item.startsWith(`${link} in `)), "the user's NIC has a master");
      assert.doesNotMatch(life.log, /removing .*198\.51\.100\.21/);
    });
  }

  test("it does not end the user's lease when it puts that NIC into a bond", async (t) => {
    const life = await joinedNode(t, { nics: [NICS[0], { ...NICS[1], lease: { address: STORAGE } }] });
    await life.patch(interfaces({ interface: "eth1", dhcp: true }));
    life.insert(KINDS.bond.disc);
    await life.reboot();
    assert.ok(life.inForce.includes(`${STORAGE} on eth1`), life.log);
  });

  const service = "198.51.100.200/32";
  for (const [what, link, fields, options] of [
    ["VLAN", "bond0.9", { vlans: [{ vlanId: 9, addresses: [service] }] }, {}],
    ["address, on metal", "bond0", { addresses: [service] }, { platform: "metal" }],
    ["address, under keep-config", "bond0", { addresses: [service] }, KEEP],
  ]) {
    test(`no holder takes half of it when it would drop the bond under the user's ${what}`, async (t) => {
      const life = await joinedNode(t, { kind: KINDS.bond, ...options });
      const config = life.whole(interfaces({ interface: "bond0", ...fields }));
      await life.apply(config);
      life.insert(filesFor({ address: "192.0.2.66/24" }));
      await life.reboot();
      life.assertUnharmed(`${service} on ${link}`);
      life.assertState("refused", /198\.51\.100\.200/);
      await life.apply(config);
      // The state stays `refused` during the repair, so it does not tell when that is over.
      await life.untilInForce(...life.kind.items, `${service} on ${link}`);
      life.assertUnharmed(`${service} on ${link}`);
    });
  }

  test("the log names Talos's default lease when a member's first metadata ends it", async (t) => {
    const life = await installedNode(t, { kind: LEASED });
    life.insert(filesFor());
    await life.reboot();
    assert.deepEqual(life.node.addresses(), [ADDRESS]);
    assert.match(life.log, /removing .*(DHCP|lease|192\.0\.2\.50).*: .*metadata/);
  });

  test("it does not end the default lease of a NIC that it does not list, on metal", async (t) => {
    const life = await installedNode(t, { kind: LEASED, platform: "metal" });
    life.insert(discOf({ ethernets: ethernet(1, { addresses: [STORAGE] }) }));
    await life.reboot();
    life.assertUnharmed(`${STORAGE} on eth1`);
  });
});

lives("a bad MODE", (test) => {
  for (const [what, options] of [
    ["apply", {}],
    ["apply, on a bond", { kind: KINDS.bond }],
    ["apply, on metal", { platform: "metal" }],
    ["keep-config", KEEP],
  ]) {
    test(`in a whole config it means the mode on record: ${what}`, async (t) => {
      const life = await joinedNode(t, options);
      await life.apply(baseConfig({ documents: [settings("MODE=keep_config")] }));
      life.assertUnharmed();
      life.assertState("applied");
      life.assertWarning(/MODE.*keep_config/);
      life.insert(life.kind.discWith(ipv4("192.0.2.66/24")));
      await life.reboot();
      assert.deepEqual(life.node.addresses(), ["192.0.2.66/24"]);
      if (options === KEEP) life.assertWrites(0);
    });
  }

  test("with no mode on record it means report-only", async (t) => {
    const life = await newNode(t, { platform: "metal", documents: [settings("MODE=keep_config")] });
    life.startAgent();
    await life.join();
    assert.deepEqual([life.writes, life.metaCalls, life.inForce], [0, 0, []]);
    life.assertWarning(/MODE.*keep_config/);
  });
});

lives("a member's release", (test) => {
  const lower = "10.9.0.21/24";
  const lowerOnSecond = {
    disc: discOf({ ethernets: { ...ethernet(0, ipv4()), ...ethernet(1, { addresses: [lower] }) } }),
    items: [...KINDS.nic.items, `${lower} on eth1`],
  };
  const pinnedToSecond = baseConfig().replace(
    "    kubelet:\n",
    "$&        nodeIP: {validSubnets: [198.51.100.0/24]}\n",
  );
  const pinned = [settings("PIN_NODE_IP=true")];

  for (const [what, nodeIp, options] of [
    ["the lowest address", "10.9.0.21", { kind: lowerOnSecond }],
    ["the lowest address, on metal", "10.9.0.21", { kind: lowerOnSecond, platform: "metal" }],
    ["the user's pin", "198.51.100.21", { kind: WITH_STORAGE, config: pinnedToSecond }],
  ]) {
    test(`it keeps a node IP that is on the second NIC by ${what}`, async (t) => {
      const life = await joinedNode(t, options);
      await life.release();
      life.assertMember("node-1", nodeIp);
      await life.rig.reboot();
      assert.deepEqual(withoutDns(life.inForce), withoutDns(life.kind.items));
    });
  }

  test("it keeps the node IP where only our pin holds it against a lower address of the user's", async (t) => {
    const life = await joinedNode(t, { documents: pinned });
    await life.patch(interfaces({ interface: NICS[1].name, addresses: [lower] }));
    await life.release();
    life.assertMember("node-1", "192.0.2.21");
  });

  for (const [what, options] of [
    ["off metal", {}],
    ["on metal", { platform: "metal" }],
    ["on a bond", { kind: KINDS.bond }],
    ["after keep-config", KEEP],
  ]) {
    test(`${what} it hands the name and address over again when a whole config is sent twice`, async (t) => {
      const life = await joinedNode(t, options);
      const released = baseConfig({ documents: [RELEASE] });
      for (const turn of ["first", "second"]) {
        await life.apply(released);
        assert.deepEqual(withoutDns(life.inForce), withoutDns(life.kind.items), `after the ${turn}\n${life.log}`);
      }
      life.eject();
      life.node.applyAsUser(released, "staged");
      await life.reboot();
      await life.untilReleased();
      assert.ok(life.meta(RECORD), "the record is gone");
      assert.equal(life.meta(0x0a), undefined);
      assert.doesNotMatch(life.node.stateConfig, /ledger/);
      await life.rig.reboot();
      assert.deepEqual(withoutDns(life.inForce), withoutDns(life.kind.items));
    });
  }

  for (const when of ["before", "after"]) {
    test(`it does not put back name servers that the user deletes ${when} it`, async (t) => {
      const life = await joinedNode(t);
      if (when === "after") await life.release();
      await life.edit((_, documents) => {
        documents.splice(0, documents.length, ...documents.filter(({ kind }) => kind !== "ResolverConfig"));
      });
      if (when === "before") await life.release();
      await life.reboot();
      life.assertInForce(withoutDns(life.kind.items));
    });
  }

  test("what it has handed over is the user's to renumber", async (t) => {
    const life = await joinedNode(t);
    await life.release();
    await life.editOurEntry((entry) => Object.assign(entry, { addresses: ["192.0.2.77/24"] }));
    await life.reboot();
    assert.deepEqual(withoutDns(life.inForce), withoutDns(itemsWith("192.0.2.77/24")));
  });
});
