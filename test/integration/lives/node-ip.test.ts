import assert from "node:assert/strict";
import { baseConfig } from "../../fakes/machined/configs.ts";
import { patchConfig } from "../../fakes/machined/patch.ts";
import { firstBoot, installedNode, interfaces, joinedNode, lives, newNode, settings } from "./life.ts";
import {
  ADDRESS,
  discOf,
  ethernet,
  ipv4,
  KINDS,
  NICS,
  OTHER_NICS,
  OTHER_UUID,
  STORAGE,
  WITH_STORAGE,
} from "./networks.ts";

// With PIN_NODE_IP, the kubelet and etcd are pinned to the node's own address and to no other.

const documents = [settings("PIN_NODE_IP=true")];
const OWN = "192.0.2.21/32";

/** The pins of every config that the agent wrote, and of the running one. */
function assertPinned(life, pin = OWN) {
  const { machine, cluster } = life.config.main;
  assert.deepEqual([machine.kubelet.nodeIP?.validSubnets, cluster.etcd.advertisedSubnets], [[pin], [pin]]);
  for (const text of life.node.agentWrites) assert.doesNotMatch(text, /198\.51\.100\.\d+\/32/);
}

lives("the node IP's pin", (test) => {
  for (const [what, change] of [
    ["an MTU on our entry", (life) => life.editOurEntry((entry) => Object.assign(entry, { mtu: 1400 }))],
    ["an MTU in an entry of the user's", (life) => life.patch(interfaces({ interface: "eth0", mtu: 1400 }))],
    ["a second address", (life) => life.patch(interfaces({ interface: "eth0", addresses: ["192.0.2.5/24"] }))],
    ["a whole config", (life) => life.apply(life.userConfig)],
  ]) {
    test(`it stays after ${what}`, async (t) => {
      const life = await joinedNode(t, { kind: WITH_STORAGE, documents });
      await change(life);
      assertPinned(life);
      await life.reboot();
      assertPinned(life);
    });
  }

  const optional = { ...ethernet(0, { ...ipv4(), optional: true }), ...ethernet(1, { addresses: [STORAGE] }) };
  const lateKind = { ...WITH_STORAGE, disc: discOf({ ethernets: optional }) };
  for (const when of ["the first boot", "a later boot"]) {
    test(`it does not go to the storage NIC when an optional NIC is late at ${when}`, async (t) => {
      const life = await newNode(t, { kind: lateKind, documents });
      if (when === "a later boot") await (await firstBoot(life)).rig.reboot();
      life.node.setNics(NICS.slice(1));
      life.startAgent();
      await life.untilInForce(`${STORAGE} on eth1`);
      await life.catchUp();
      life.node.setNics(NICS);
      await life.untilInForce(...lateKind.items);
      await life.join();
      assertPinned(life);
    });
  }

  const lease = { address: "198.51.100.7/24" };
  for (const [what, first, nic] of [
    ["has DHCP", { dhcp4: true }, { lease }],
    [
      "has DHCP with a worse route",
      { dhcp4: true, "dhcp4-overrides": { "route-metric": 2000 } },
      { lease: { ...lease, gateway: "198.51.100.1" } },
    ],
    ["is the storage NIC", { addresses: [STORAGE] }, {}],
  ]) {
    test(`it goes to the NIC with the best default route when the first NIC ${what}`, async (t) => {
      const disc = discOf({ ethernets: { ...ethernet(0, first), ...ethernet(1, ipv4()) } });
      const kind = { disc, items: [`${ADDRESS} on eth1`], nics: [{ ...NICS[0], ...nic }, NICS[1]] };
      assertPinned(await joinedNode(t, { kind, documents }));
    });
  }

  test("it is the lease when DHCP gives the only default route", async (t) => {
    const disc = discOf({ ethernets: { ...ethernet(0, { dhcp4: true }), ...ethernet(1, { addresses: [STORAGE] }) } });
    const life = await joinedNode(t, { kind: { ...KINDS.dhcp, disc, items: [`${ADDRESS} on eth0`] }, documents });
    assertPinned(life);
  });

  for (const name of ["bond", "bridge", "vlan"]) {
    test(`${name}: it stays after an MTU on our link`, async (t) => {
      const life = await joinedNode(t, { kind: KINDS[name], documents });
      await life.patch(interfaces(life.kind.entry({ mtu: 1400 })));
      assertPinned(life);
      life.assertWrites(1);
    });
  }

  test("it follows new metadata, and a user's renumbering", async (t) => {
    const life = await installedNode(t, { documents });
    life.insert(KINDS.nic.discWith(ipv4("192.0.2.66/24")));
    await life.reboot();
    assertPinned(life, "192.0.2.66/32");
    await life.apply(life.whole(interfaces({ interface: "eth0", addresses: ["192.0.2.77/24"] })));
    assertPinned(life, "192.0.2.77/32");
  });

  test("on 1.14, the address applies beside a KubeletConfig", async (t) => {
    const generated = baseConfig({ version: "v1.14.0", documents, kubeletDocument: true });
    const config = patchConfig(generated, { kind: "KubeNodeConfig", $patch: "delete" });
    const life = await newNode(t, { version: "v1.14.0", config });
    life.startAgent();
    await life.join();
    life.assertUnharmed();
    assert.deepEqual(
      life.node.applies.filter(({ error }) => error),
      [],
    );
  });

  const leased = (address, nics = NICS) => [{ ...nics[0], lease: { address, gateway: "192.0.2.1" } }];

  test("it follows a lease that is another at the next boot", async (t) => {
    const life = await installedNode(t, { kind: KINDS.dhcp, nics: leased(ADDRESS), documents });
    await life.reboot({ nics: leased("192.0.2.66/24") });
    // The agent gives the pinned lease a moment to come back.
    await life.until("the new pin", () => life.node.nodeIp === "192.0.2.66");
    assertPinned(life, "192.0.2.66/32");
  });

  test("a clone is pinned to its own lease", async (t) => {
    const life = await installedNode(t, { kind: KINDS.dhcp, documents });
    life.insert(KINDS.dhcp.discWith({ dhcp4: true }, "other", OTHER_NICS));
    await life.reboot({ uuid: OTHER_UUID, nics: leased("192.0.2.66/24", OTHER_NICS) });
    assertPinned(life, "192.0.2.66/32");
  });

  test("it follows an address that the user edits in our entry", async (t) => {
    const life = await joinedNode(t, { kind: WITH_STORAGE, documents });
    await life.editOurEntry((entry) => Object.assign(entry, { addresses: ["192.0.2.77/24"] }));
    await life.until("the new pin", () => life.node.nodeIp === "192.0.2.77");
    assertPinned(life, "192.0.2.77/32");
  });
});
