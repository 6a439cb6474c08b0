import assert from "node:assert/strict";
import { interfaces, joinedNode, lives, settings } from "./life.ts";
import { EVERY_KIND, KINDS, STORAGE, WITH_STORAGE } from "./networks.ts";

// MODE=release leaves a joined node what carries its name, first address and default route.

const RELEASE = settings("MODE=release");
const theirStorage = interfaces({ interface: "eth2", addresses: [STORAGE] });
const withoutDns = (items) => items.filter((item) => !item.startsWith("name server"));

/** Boots with no agent, so that only what the config holds is in force. */
async function assertKeptAsTheUsers(life, items) {
  await life.untilReleased();
  life.assertState("nothing-to-do");
  assert.doesNotMatch(life.node.stateConfig, /ledger/);
  assert.deepEqual(withoutDns(life.inForce).toSorted(), withoutDns(items).toSorted());
  await life.rig.reboot();
  assert.deepEqual(withoutDns(life.inForce).toSorted(), withoutDns(items).toSorted());
}

lives("release", (test) => {
  for (const [name, kind] of EVERY_KIND) {
    test(`${name}: the main address is kept beside the user's storage NIC`, async (t) => {
      const life = await joinedNode(t, { kind });
      await life.patch(theirStorage);
      await life.release();
      assert.deepEqual(withoutDns(life.taken), []);
      await assertKeptAsTheUsers(life, [...kind.items, `${STORAGE} on eth2`]);
    });
  }

  test("the only lease is kept when our entry gives it", async (t) => {
    const life = await joinedNode(t, { kind: KINDS.dhcp });
    await life.release();
    await assertKeptAsTheUsers(life, life.kind.items);
  });

  test("the main address is kept when the setting comes in a whole config with a storage NIC", async (t) => {
    const life = await joinedNode(t);
    await life.apply(life.whole(`${theirStorage}---\n${RELEASE}`));
    await assertKeptAsTheUsers(life, [...life.kind.items, `${STORAGE} on eth2`]);
  });

  test("our storage address goes, and the log says why", async (t) => {
    const life = await joinedNode(t, { kind: WITH_STORAGE });
    await life.release();
    life.assertLoggedRemoval(STORAGE, /release/);
    await assertKeptAsTheUsers(life, KINDS.nic.items);
  });

  test("the address is kept when the user has added to our entry's NIC in the other family", async (t) => {
    const life = await joinedNode(t);
    await life.patch(interfaces({ interface: "eth0", addresses: ["2001:db8::99/64"] }));
    await life.release();
    await assertKeptAsTheUsers(life, [...life.kind.items, "2001:db8::99/64 on eth0"]);
  });

  test("a node that joined in an earlier boot keeps its address when release comes before the kubelet", async (t) => {
    const life = await joinedNode(t);
    life.node.applyAsUser(`${life.node.config}---\n${RELEASE}`, "staged");
    await life.reboot();
    await assertKeptAsTheUsers(life, life.kind.items);
  });
});
