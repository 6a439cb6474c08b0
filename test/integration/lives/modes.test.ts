import assert from "node:assert/strict";
import { installedNode, interfaces, joinedNode, lives, newNode, settings } from "./life.ts";
import { EVERY_KIND, ipv4, KINDS } from "./networks.ts";

// Which holders each mode writes to, and what a change of mode does.

const KEYS = [0x0a, 0x0d, 0x0e];
const NEW = "192.0.2.66/24";
const KEEP = { platform: "metal", documents: [settings("MODE=keep-config")] };
const metaOf = (life) => KEYS.map((key) => life.meta(key));
const withMode = (life, mode) => life.whole(settings(`MODE=${mode}`));

function assertOnlyTheRecordStays(life) {
  assert.deepEqual([life.meta(0x0a), life.meta(0x0d)], [undefined, undefined]);
  assert.match(life.meta(0x0e), /node-1/);
}

lives("modes", (test) => {
  for (const [name, kind] of EVERY_KIND) {
    test(`${name}: keep-config on metal gives the network and name, and never writes the config`, async (t) => {
      const life = await joinedNode(t, { ...KEEP, kind });
      life.assertState("applied");
      await life.apply(life.userConfig);
      life.eject();
      await life.reboot();
      life.assertUnharmed();
      life.assertState("applied");
      life.assertWrites(0);
      // The record is written with the network, and again with the membership.
      assert.deepEqual([life.metaWrites(0x0a), life.metaWrites(0x0e)], [1, 2]);
    });
  }

  test("keep-config follows new metadata, and keeps the name", async (t) => {
    const life = await installedNode(t, KEEP);
    life.insert(KINDS.nic.discWith(ipv4(NEW), "other"));
    await life.reboot();
    assert.deepEqual([life.node.addresses(), life.node.hostname], [[NEW], "node-1"]);
    life.assertLoggedRemoval(life.kind.address, /metadata/);
    life.assertWrites(0);
  });

  test("under keep-config the user's address adds to ours in the other family, and replaces it in the same", async (t) => {
    const life = await joinedNode(t, KEEP);
    life.eject();
    await life.apply(life.whole(interfaces({ interface: "eth0", addresses: ["2001:db8::99/64"] })));
    life.assertUnharmed("2001:db8::99/64 on eth0");
    await life.apply(life.whole(interfaces({ interface: "eth0", addresses: [NEW] })));
    life.assertInForce(life.kind.items.map((item) => item.replace(life.kind.address, NEW)));
    life.assertLoggedRemoval(life.kind.address, /machine config gives/);
    await life.reboot();
    await life.apply(life.userConfig);
    life.assertInForce(life.kind.items);
    life.assertWrites(0);
  });

  for (const [what, kind, options] of [
    ["off metal, for a name and name servers", KINDS.nic, { platform: "nocloud" }],
    ["off metal, for a bond", KINDS.bond, { platform: "nocloud" }],
    ["on metal, when key 0x0a is the user's", KINDS.nic, { metaNetwork: "timeServers: []\n" }],
  ]) {
    test(`keep-config is degraded ${what}, and points to the patch`, async (t) => {
      const life = await newNode(t, { ...KEEP, kind, ...options });
      life.startAgent();
      await life.untilState("degraded");
      assert.match(JSON.stringify(life.status), /plan --output patch/);
      await life.until("the record", () => life.meta(0x0e));
      assert.deepEqual([life.writes, life.meta(0x0a)], [0, options.metaNetwork]);
    });
  }

  test("a node moves from apply to keep-config and back with nothing lost", async (t) => {
    const life = await joinedNode(t, { platform: "metal" });
    life.eject();
    await life.apply(withMode(life, "keep-config"));
    await life.reboot();
    life.assertUnharmed();
    life.assertWrites(1);
    await life.apply(life.userConfig);
    await life.until("the write", () => life.writes === 2);
    await life.reboot({ platform: "nocloud" });
    life.assertUnharmed();
  });

  for (const platform of ["nocloud", "metal"]) {
    for (const [when, options] of [
      ["with a config", { documents: [settings("MODE=report-only")] }],
      ["before a config", { config: undefined, env: { GUEST_AGENT_MODE: "report-only" } }],
    ]) {
      test(`report-only on ${platform} writes nothing ${when}`, async (t) => {
        const life = await newNode(t, { platform, ...options });
        life.startAgent();
        await life.until("the metadata", () => life.status?.source);
        await life.settle();
        assert.deepEqual([life.writes, life.metaCalls, life.inForce], [0, 0, []]);
      });
    }

    test(`report-only on a joined ${platform} node takes nothing away, and follows nothing`, async (t) => {
      const life = await joinedNode(t, { platform });
      const calls = life.metaCalls;
      await life.patch(settings("MODE=report-only"));
      life.insert(KINDS.nic.discWith(ipv4(NEW)));
      await life.reboot();
      life.assertUnharmed();
      assert.deepEqual([life.writes, life.metaCalls], [1, calls]);
    });

    test(`release on ${platform} clears META's network, and a joined node keeps its name and address`, async (t) => {
      const life = await joinedNode(t, { platform });
      await life.release();
      assertOnlyTheRecordStays(life);
      assert.deepEqual(
        life.taken.filter((item) => !item.startsWith("name server")),
        [],
      );
      await life.rig.reboot();
      assert.deepEqual([life.node.addresses(), life.node.hostname], [[life.kind.address], "node-1"]);
    });

    test(`release on ${platform} leaves nothing on a node that has not joined`, async (t) => {
      const life = await newNode(t, { platform });
      life.startAgent();
      await life.untilState("applied");
      await life.release();
      assert.deepEqual([metaOf(life), life.inForce], [[undefined, undefined, undefined], []]);
    });

    test(`release on ${platform} in a staged config with no disc does not cut the node off`, async (t) => {
      const life = await joinedNode(t, { platform });
      life.eject();
      life.node.applyAsUser(withMode(life, "release"), "staged");
      await life.reboot();
      await life.untilReleased();
      assert.deepEqual([life.node.addresses(), life.node.hostname], [[life.kind.address], "node-1"]);
      assertOnlyTheRecordStays(life);
    });
  }

  test("release after keep-config moves the name and address into the config before it clears META's network", async (t) => {
    const life = await joinedNode(t, KEEP);
    await life.apply(life.userConfig.replace("keep-config", "release"));
    await life.untilReleased();
    assert.deepEqual(
      life.taken.filter((item) => !item.startsWith("name server")),
      [],
    );
    assertOnlyTheRecordStays(life);
  });
});
