import assert from "node:assert/strict";
import { baseConfig } from "../../fakes/machined/configs.ts";
import {
  document,
  firstBoot,
  installedNode,
  interfaces,
  joinedNode,
  lives,
  newNode,
  RECORD,
  settings,
} from "./life.ts";
import { discOf, ethernet, ipv4, KINDS, NICS, OTHER_NICS } from "./networks.ts";

// What META's network key has to say, so that each release of Talos makes of it what it makes of the config.

function bond(parameters) {
  const bonds = { bond0: { interfaces: ["id0", "id1"], parameters, ...ipv4() } };
  return { ...KINDS.bond, disc: discOf({ ethernets: { ...ethernet(0), ...ethernet(1) }, bonds }) };
}

const LACP = { mode: "802.3ad", "mii-monitor-interval": 100, "lacp-rate": "fast" };
const BACKUP = { mode: "active-backup", "fail-over-mac-policy": "follow", "gratuitous-arp": 0, "resend-igmp": 3 };

lives("META's network on each Talos", (test) => {
  for (const [version, parameters] of [
    ["v1.10.9", LACP],
    ["v1.11.6", BACKUP],
    ["v1.12.1", BACKUP],
    ["v1.12.1", { mode: "balance-alb" }],
    ["v1.12.6", LACP],
    ["v1.13.0", LACP],
    ["v1.14.0", BACKUP],
  ]) {
    test(`${version}, ${parameters.mode}: a bond comes up from META, and no config takes it down`, async (t) => {
      const kind = bond(parameters);
      const life = await newNode(t, { platform: "metal", version, kind, config: undefined });
      life.startAgent();
      await life.untilInForce(...kind.items);
      const config = baseConfig({ version });
      life.node.applyAsUser(config);
      await life.until("the first write", () => life.writes === 1);
      await life.join();
      await life.apply(config);
      await life.until("the repair", () => life.writes === 2);
      assert.deepEqual(life.node.tables.remade, []);
      life.assertInForce(kind.items);
    });
  }

  test("what META has for a bond beyond its options stays out of a config that is restored from it", async (t) => {
    // With both keys for the record in use, META's network is all that is left of the metadata.
    const meta = { [RECORD]: "the user's", [RECORD - 1]: "the user's" };
    const life = await joinedNode(t, { platform: "metal", kind: bond(BACKUP), meta });
    life.eject();
    life.node.applyAsUser(life.userConfig, "staged");
    await life.reboot();
    await life.until("the repair", () => life.writes === 2);
    const { deviceSelectors: _, ...options } = life.config.entries.find((entry) => entry.bond).bond;
    assert.deepEqual(options, { mode: "active-backup", failOverMac: "follow", resendIgmp: 3 });
    assert.deepEqual(life.node.tables.remade, []);
  });

  test("Talos does not keep making an IPv6 link route anew", async (t) => {
    const routes = [{ to: "default", via: "2001:db8:1::1", "on-link": true }];
    const disc = discOf({ ethernets: ethernet(0, { addresses: ["2001:db8::21/128"], routes }) });
    const kind = { disc, items: ["gateway 2001:db8:1::1 on eth0"] };
    const life = await firstBoot(
      await newNode(t, { platform: "metal", kind, documents: [settings("MODE=keep-config")] }),
    );
    assert.deepEqual(life.node.tables.remade, []);
  });
});

const [WITH_ID, WITHOUT_ID] = ["192.0.2.50/24", "192.0.2.51/24"];
const leaseAt = (address) => ({ address, gateway: "192.0.2.1" });
/** A server that tells a client with an identifier from one without. */
const ONE_NIC = [{ ...NICS[0], lease: leaseAt(WITH_ID), leaseWithoutId: leaseAt(WITHOUT_ID) }];

function leased(fields = {}, address = WITH_ID) {
  const disc = discOf({ ethernets: ethernet(0, { dhcp4: true, ...fields }) });
  return { disc, nics: ONE_NIC, items: [`${address} on eth0`, "name node-1"] };
}

function assertOnlyLease(life, address) {
  const seen = [...life.everInForce].filter((item) => /^192\.0\.2\.5\d/.test(item));
  assert.deepEqual([seen, life.node.addresses("eth0")[0]], [[`${address} on eth0`], address]);
}

lives("a lease's identity", (test) => {
  for (const platform of ["metal", "nocloud"]) {
    test(`${platform}: nothing is written where default DHCP does the job`, async (t) => {
      const life = await installedNode(t, { platform, kind: leased() });
      await life.reboot();
      assertOnlyLease(life, WITH_ID);
      assert.deepEqual([life.config.entries, life.config.ofKind("DHCPv4Config")], [[], []]);
      assert.doesNotMatch(life.node.metaNetwork ?? "", /eth0/);
      life.assertState("applied");
    });

    for (const fields of [{ mtu: 1400 }, { "dhcp4-overrides": { "route-metric": 100 } }]) {
      test(`${platform}: with ${Object.keys(fields)} it outlives the write, a whole config and a reboot`, async (t) => {
        const life = await joinedNode(t, { platform, kind: leased(fields) });
        await life.apply(life.userConfig);
        await life.until("the repair", () => life.writes === 2);
        await life.reboot();
        assertOnlyLease(life, WITH_ID);
        assert.equal(life.config.ofKind("DHCPv4Config").length, 1);
        life.assertWrites(2);
      });
    }

    test(`${platform}: a replaced NIC gets a lease, though our document has ended default DHCP`, async (t) => {
      const life = await installedNode(t, { platform, kind: leased({ mtu: 1400 }) });
      life.eject();
      await life.boot({ nics: [{ ...ONE_NIC[0], mac: OTHER_NICS[0].mac }] });
      await life.untilInForce(`${WITH_ID} on eth0`);
    });

    test(`${platform}: the lease comes back with it when the user's entry ends default DHCP`, async (t) => {
      const life = await joinedNode(t, { platform, kind: leased() });
      await life.patch(interfaces({ interface: "eth0", vip: { ip: "192.0.2.9" } }));
      await life.untilInForce(`${WITH_ID} on eth0`);
      assertOnlyLease(life, WITH_ID);
    });
  }

  test("META alone keeps it, under keep-config", async (t) => {
    const documents = [settings("MODE=keep-config")];
    const life = await joinedNode(t, { platform: "metal", kind: leased({ mtu: 1400 }), documents });
    assertOnlyLease(life, WITH_ID);
    assert.match(life.node.metaNetwork, /mtu: 1400/);
  });

  test("a lease that Talos's own reader takes without an identifier gets none", async (t) => {
    const platformNetwork = { dhcp: [{ link: "eth0" }] };
    assertOnlyLease(await joinedNode(t, { kind: leased({ mtu: 1400 }, WITHOUT_ID), platformNetwork }), WITHOUT_ID);
  });

  test("a link that Talos's own reader lists without DHCP gets its lease", async (t) => {
    await joinedNode(t, { kind: leased({}, WITHOUT_ID), platformNetwork: { links: [{ name: "eth0" }] } });
  });

  test("a lease from before Talos 1.12 keeps its address, also after a whole config", async (t) => {
    const life = await installedNode(t, { version: "v1.11.6", kind: leased({ mtu: 1400 }, WITHOUT_ID) });
    await life.reboot({ version: "v1.12.6" });
    await life.apply(life.userConfig);
    await life.until("the repair", () => life.config.entries.length === 1);
    await life.settle();
    assert.deepEqual(life.node.addresses("eth0"), [WITHOUT_ID]);
  });

  test("a NIC that nobody lists keeps it when its lease has to get another metric", async (t) => {
    const kind = {
      disc: discOf({ ethernets: ethernet(1, { addresses: ["198.51.100.21/24"], gateway4: "198.51.100.1" }) }),
      nics: [...ONE_NIC, ...NICS.slice(1)],
      userNetwork: "interfaces: [{interface: eth2, dhcp: true}]",
      items: ["gateway 198.51.100.1 on eth1"],
    };
    const life = await joinedNode(t, { kind });
    assertOnlyLease(life, WITH_ID);
    assert.equal(life.config.ofKind("DHCPv4Config")[0].routeMetric, 1026);
  });
});

const POLICY = {
  ...ipv4(),
  routes: [{ to: "default", via: "192.0.2.1", table: 100 }],
  "routing-policy": [{ from: "192.0.2.21/32", table: 100, priority: 900 }],
};
const withPolicy = { ...KINDS.nic, disc: discOf({ ethernets: ethernet(0, POLICY) }) };

/** Boots another Talos. The stand-in throws for a config that it cannot load. */
const bootInto = (life, version) => life.reboot({ version });

lives("a rollback", (test) => {
  test("a config without the marks of either form gets no document after an upgrade to 1.12", async (t) => {
    const config = baseConfig({ version: "v1.11.6" }).replace(/^ *stableHostname: true\n/m, "");
    assert.notEqual(config, baseConfig({ version: "v1.11.6" }));
    const life = await installedNode(t, { version: "v1.11.6", config });
    await bootInto(life, "v1.12.6");
    await life.apply(config);
    await life.untilInForce(...life.kind.items);
    await bootInto(life, "v1.11.6");
    life.assertInForce(life.kind.items);
  });

  for (const [from, to, fields, cause] of [
    ["v1.12.6", "v1.13.4", POLICY, /routing rules need Talos 1.13, and a rollback may boot an older one/],
    [
      "v1.11.6",
      "v1.12.7",
      { ...POLICY, "routing-policy": undefined },
      /routing tables need Talos 1.12, and a rollback/,
    ],
    ["v1.11.6", "v1.12.6", { ...ipv4(), dhcp4: true, "dhcp4-overrides": { "use-hostname": false } }, /use-hostname/],
    ["v1.13.4", "v1.14.0", { ...ipv4(), dhcp4: true, "dhcp4-overrides": { "use-routes": false } }, /use-routes/],
  ]) {
    test(`after an upgrade from ${from} to ${to}, what is new waits for the next one: ${cause.source}`, async (t) => {
      const nics = [{ ...NICS[0], lease: { address: "192.0.2.50/24" } }];
      const kind = { ...KINDS.nic, disc: discOf({ ethernets: ethernet(0, fields) }), nics };
      const life = await installedNode(t, { version: from, kind });
      const before = life.node.stateConfig;
      await bootInto(life, to);
      life.assertState("degraded", cause);
      assert.match(life.status.cause, /it comes with the next upgrade, or once your config has any document/);
      await bootInto(life, from);
      assert.equal(life.node.config, before);
      await bootInto(life, to);
      await bootInto(life, to.replace(/\d+$/, "11"));
      life.assertState("applied");
      assert.notEqual(life.node.config, before);
    });
  }

  test("a document of the user's that the previous Talos cannot load ends the wait", async (t) => {
    const life = await installedNode(t, { kind: withPolicy });
    await bootInto(life, "v1.13.4");
    await life.patch(document("BlackholeRouteConfig", { name: "203.0.113.0/24" }));
    await life.untilState("applied");
    assert.equal(life.config.ofKind("RoutingRuleConfig").length, 1);
  });

  test("a node that began on this Talos waits for nothing, in no later boot", async (t) => {
    const life = await joinedNode(t, { version: "v1.13.4", kind: withPolicy });
    life.node.applyAsUser(life.userConfig, "staged");
    await life.reboot();
    await life.untilState("applied");
    assert.equal(life.config.ofKind("RoutingRuleConfig").length, 1);
  });

  test("an installed node that is new to the agent may have any Talos to roll back to", async (t) => {
    const stateConfig = baseConfig({ version: "v1.11.6" });
    const life = await newNode(t, { kind: leased({ mtu: 1400 }), stateConfig });
    life.startAgent();
    await life.join();
    await life.untilState("degraded");
    assert.match(life.status.cause, /eth0 has only Talos's default lease/);
    assertOnlyLease(life, WITH_ID);
    life.node.boot({ version: "v1.11.6" });
  });
});
