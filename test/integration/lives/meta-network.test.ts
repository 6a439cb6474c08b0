import assert from "node:assert/strict";
import { baseConfig } from "../../fakes/machined/configs.ts";
import { document, interfaces, joinedNode, lives, newNode, settings } from "./life.ts";
import { ADDRESS, EVERY_KIND, ipv4, KINDS, NICS, OTHER_NICS, OTHER_UUID, WITH_STORAGE } from "./networks.ts";

// On metal, META key 0x0a holds the network for good, and follows every change.

const NETWORK = 0x0a;
const NEW = "192.0.2.66/24";
const onMetal = (t, options) => joinedNode(t, { platform: "metal", ...options });

lives("META's network on metal", (test) => {
  for (const [name, kind] of EVERY_KIND) {
    test(`${name}: no re-apply, try or staged boot changes the kernel or the name`, async (t) => {
      const life = await onMetal(t, { kind });
      const restarts = life.node.kubeletRestarts;
      for (const mode of ["no-reboot", "try", "staged"]) {
        life.node.applyAsUser(life.userConfig, mode, 600_000);
        life.assertUnharmed();
        await life.catchUp();
        if (mode === "no-reboot") await life.until("the repair", () => life.writes === 2);
      }
      life.assertUnharmed();
      // With no other IPv4 address, the kubelet takes the one that `catchUp` adds.
      if (name !== "ipv6") assert.equal(life.node.kubeletRestarts, restarts);
      life.eject();
      await life.rig.reboot();
      life.assertUnharmed();
      assert.equal(life.metaWrites(NETWORK), 1);
    });

    test(`${name}: it follows new metadata, and keeps no old address alive`, async (t) => {
      const life = await onMetal(t, { kind });
      life.insert(kind.discWith(ipv4(NEW), "other"));
      await life.reboot();
      assert.deepEqual([life.node.addresses(), life.node.hostname], [[NEW], "node-1"]);
      life.node.applyAsUser(life.userConfig);
      assert.deepEqual([life.node.addresses(), life.node.hostname], [[NEW], "node-1"]);
    });
  }

  for (const [what, takeOver, addresses] of [
    ["a renumbering", (life) => life.apply(life.whole(interfaces({ interface: "eth0", addresses: [NEW] }))), [NEW]],
    ["an edit of our entry", (life) => life.apply(life.node.config.replace(`- ${ADDRESS}`, `- ${NEW}`)), [NEW]],
    ["`ignore`", (life) => life.patch(interfaces({ interface: "eth0", ignore: true })), []],
    [
      "the user's bond",
      (life) => life.patch(interfaces({ interface: "bond9", bond: { interfaces: ["eth0"] }, addresses: [NEW] })),
      [NEW],
    ],
  ]) {
    test(`it follows ${what}, and the undoing of it`, async (t) => {
      const life = await onMetal(t);
      await takeOver(life);
      await life.until("the old address to go", () => !life.node.addresses().includes(ADDRESS));
      life.assertLoggedRemoval(ADDRESS, /machine config/);
      assert.deepEqual(life.node.addresses(), addresses);
      await life.reboot();
      assert.deepEqual(life.node.addresses(), addresses);
      await life.apply(life.userConfig);
      await life.until("META to follow", () => life.meta(NETWORK).includes(ADDRESS));
      life.node.applyAsUser(life.userConfig);
      life.assertInForce(life.kind.items);
    });
  }

  test("it keeps our address beside one that the user adds", async (t) => {
    const life = await onMetal(t);
    await life.patch(interfaces({ interface: "eth0", addresses: [NEW] }));
    life.node.applyAsUser(life.userConfig);
    life.assertUnharmed();
  });

  test("it does not name a node that the agent must not rename", async (t) => {
    const kind = { ...KINDS.nic, items: KINDS.nic.items.filter((item) => item !== "name node-1") };
    const life = await onMetal(t, { kind, stateConfig: baseConfig() });
    await life.reboot();
    life.assertUnharmed();
  });

  test("it does not keep our name once the user has set their own", async (t) => {
    const life = await onMetal(t);
    await life.patch(document("HostnameConfig", { auto: "off", hostname: "theirs" }));
    assert.equal(life.node.hostname, "theirs");
    assert.doesNotMatch(life.meta(NETWORK), /node-1/);
  });

  for (const [what, options] of [
    ["", {}],
    [" under keep-config", { documents: [settings("MODE=keep-config")] }],
    [" with no key free for the record", { meta: { 13: "theirs", 14: "theirs" } }],
  ]) {
    test(`a clone sheds its parent's address and name${what}`, async (t) => {
      const life = await onMetal(t, options);
      life.eject();
      await life.boot({ uuid: OTHER_UUID, nics: OTHER_NICS });
      await life.until("the parent's network to go", () => life.inForce.length === 0);
      await life.join();
      life.assertInForce([]);
      life.assertState("nothing-to-do");
    });
  }

  test("a clone in maintenance mode sheds them too", async (t) => {
    const life = await newNode(t, { platform: "metal", config: undefined });
    life.startAgent();
    await life.untilInForce(...life.kind.items);
    await life.settle();
    life.eject();
    await life.boot({ uuid: OTHER_UUID, nics: OTHER_NICS });
    await life.until("the parent's network to go", () => life.inForce.length === 0);
  });

  test("it follows NICs that swap their names", async (t) => {
    const life = await onMetal(t, { kind: WITH_STORAGE });
    life.eject();
    await life.reboot({
      nics: [
        { ...NICS[1], name: "eth0" },
        { ...NICS[0], name: "eth1" },
      ],
    });
    life.assertInForce(life.kind.items.map((item) => item.replace(/eth(\d)/, (_, index) => `eth${1 - index}`)));
  });

  test("a first config that gives the NIC another address ends ours", async (t) => {
    const life = await newNode(t, { platform: "metal", config: undefined });
    life.startAgent();
    await life.untilState("applied");
    await life.apply(baseConfig({ network: `interfaces: [{interface: eth0, addresses: [${NEW}]}]` }));
    assert.deepEqual(life.node.addresses(), [NEW]);
  });

  test("a first config that says report-only ends what was put in before it", async (t) => {
    const life = await newNode(t, { platform: "metal", config: undefined });
    life.startAgent();
    await life.untilState("applied");
    await life.apply(baseConfig({ documents: [settings("MODE=report-only")] }));
    life.assertInForce([]);
    life.assertWrites(0);
  });

  test("a node that boots for a config from a URL gets its address though it never reaches maintenance", async (t) => {
    const life = await newNode(t, { platform: "metal", holdConfig: true });
    life.startAgent();
    await life.untilInForce(`${ADDRESS} on eth0`, "gateway 192.0.2.1 on eth0");
    life.node.acquireConfig();
    await life.until("the write", () => life.writes === 1);
    await life.join();
    life.assertUnharmed();
  });

  test("a value that the user writes over ours is theirs", async (t) => {
    const life = await onMetal(t);
    const theirs = `addresses: [{address: ${NEW}, linkName: eth1}]\n`;
    life.node.setMeta(NETWORK, theirs);
    await life.reboot();
    life.assertInForce([...life.kind.items, `${NEW} on eth1`]);
    await life.release();
    assert.equal(life.meta(NETWORK), theirs);
  });

  test("it is not written on other platforms", async (t) => {
    assert.equal((await joinedNode(t)).meta(NETWORK), undefined);
  });
});
