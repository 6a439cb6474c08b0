import assert from "node:assert/strict";
import { baseConfig } from "../../fakes/machined/configs.ts";
import { installedNode, joinedNode, lives, RECORD, settings } from "./life.ts";
import { GENERATED_NAME, ipv4, itemsWith, KINDS, LEASED, OTHER_NICS, OTHER_UUID } from "./networks.ts";
import { filesFor, SOURCES } from "./sources.ts";

// Configs get pasted between nodes and kept in git, ledger and all. Only the record in META speaks for the machine.

const NEW = "192.0.2.66/24";

/** The live config of another node, which is named `other`. */
async function otherNodesConfig(t, options) {
  const disc = filesFor({ address: NEW, name: "other", nics: OTHER_NICS });
  const kind = { disc, nics: OTHER_NICS, items: itemsWith(NEW, "other") };
  const { node, agent } = await joinedNode(t, { kind, uuid: OTHER_UUID, ...options });
  await agent.kill();
  return node.config;
}

/** A member that metadata has renumbered, with its disc gone since, and its live config from before that. */
async function renumberedNode(t, options) {
  const life = await installedNode(t, options);
  const old = life.node.stateConfig;
  life.insert(life.kind.discWith(ipv4(NEW)));
  await life.reboot();
  life.eject();
  await life.reboot();
  return { life, old, items: life.inForce };
}

lives("pasted configs", (test) => {
  const unnamed = { ...KINDS.nic, items: KINDS.nic.items.filter((item) => item !== "name node-1") };
  for (const [what, own, options] of [
    ["that metadata named", "whole", {}],
    ["that metadata named, on metal", "live", { platform: "metal" }],
    ["that metadata did not name", "whole", { kind: unnamed, disc: { ...KINDS.nic.disc, "meta-data": "{}\n" } }],
    ["that was adopted", "whole", { kind: unnamed, stateConfig: baseConfig(), platform: "metal" }],
    ["with no metadata", "whole", { kind: LEASED }],
  ]) {
    test(`a member ${what} is itself after another node's live config and then its own ${own} one`, async (t) => {
      const [life, pasted] = await Promise.all([joinedNode(t, options), otherNodesConfig(t)]);
      const config = own === "live" ? life.node.config : life.userConfig;
      await life.apply(pasted);
      await life.apply(config);
      life.assertInForce(life.kind.items);
      assert.doesNotMatch(life.meta(RECORD), /"other"|192\.0\.2\.66/);
      if (life.kind.disc) life.eject();
      await life.reboot();
      life.assertInForce(life.kind.items);
    });
  }

  for (const platform of ["nocloud", "metal"]) {
    test(`on ${platform} a node that boots into another node's live config joins as itself`, async (t) => {
      const [life, pasted] = await Promise.all([joinedNode(t, { platform }), otherNodesConfig(t)]);
      life.eject();
      life.node.applyAsUser(pasted, "staged");
      await life.reboot();
      life.assertInForce(KINDS.nic.items);
      life.assertMember("node-1", "192.0.2.21");
    });
  }

  test("a member with no metadata does not keep another node's name, nor become a clone", async (t) => {
    const [life, pasted] = await Promise.all([joinedNode(t, { kind: LEASED }), otherNodesConfig(t)]);
    await life.apply(pasted);
    life.assertInForce(LEASED.items);
    SOURCES["a disk"].put(life);
    await life.apply(life.userConfig);
    await life.reboot();
    life.assertInForce(LEASED.items);
    assert.equal(life.node.hostname, GENERATED_NAME);
  });

  test("another node's pins are replaced by this node's", async (t) => {
    const documents = [settings("PIN_NODE_IP=true")];
    const [life, pasted] = await Promise.all([joinedNode(t, { documents }), otherNodesConfig(t, { documents })]);
    await life.apply(pasted);
    life.assertInForce(KINDS.nic.items);
    assert.deepEqual(life.node.pins, ["192.0.2.21/32"]);
  });

  test("under keep-config a node is itself after another node's live config and then its own", async (t) => {
    const options = { platform: "metal", documents: [settings("MODE=keep-config")] };
    const [life, pasted] = await Promise.all([joinedNode(t, options), otherNodesConfig(t)]);
    await life.apply(`${pasted}---\n${settings("MODE=keep-config")}`);
    await life.apply(life.userConfig);
    life.assertInForce(KINDS.nic.items);
    life.assertWrites(0);
  });

  for (const [what, options] of [
    ["off metal", {}],
    ["on metal", { platform: "metal" }],
    ["on a bond", { kind: KINDS.bond }],
    ["under PIN_NODE_IP", { documents: [settings("PIN_NODE_IP=true")] }],
  ]) {
    test(`${what} an old copy of the live config gives way to the current address, with no disc`, async (t) => {
      const { life, old, items } = await renumberedNode(t, options);
      await life.apply(old);
      life.assertInForce(items);
      life.node.applyAsUser(old, "staged");
      await life.reboot();
      life.assertInForce(items);
      assert.deepEqual(life.node.nodeIps, ["192.0.2.66"]);
      life.assertState("applied");
    });
  }

  test("the ledger's copy of the record counts when META has none", async (t) => {
    const life = await joinedNode(t);
    await life.agent.kill();
    life.node.setMeta(RECORD, undefined);
    life.eject();
    SOURCES["a disk"].put(life, { address: NEW, name: "other" });
    await life.reboot();
    life.assertUnharmed();
    await life.apply(life.userConfig);
    life.assertInForce(KINDS.nic.items);
  });
});
