import assert from "node:assert/strict";
import { patchConfig } from "../../fakes/machined/patch.ts";
import { deployStates, sendPackage } from "../../fakes/vmware/customization.ts";
import { custCfg, packageOf } from "../../generators/packages.ts";
import { joinedNode, lives, newNode, settings } from "./life.ts";
import { itemsWith, LEASED, NICS } from "./networks.ts";
import { filesFor, GUESTINFO, memberFrom, SOURCES } from "./sources.ts";

// Any pod can write guestinfo. On a member it counts only if it is on record, or changed while the machine was off.

const NEW = "192.0.2.66/24";
const BY_A_POD = { address: "192.0.2.13/24", name: "intruder", dns: "192.0.2.113" };
const PODS_VALUES = /192\.0\.2\.1?13\b|intruder/;
const SHUT_DOWN = /shut.*down/i;
const metadata = SOURCES["guestinfo.metadata"];

function assertIgnored(life) {
  life.assertNeverTook(PODS_VALUES);
  life.assertUnharmed();
}

lives("guestinfo that a pod wrote", (test) => {
  for (const [source, options] of [
    ...GUESTINFO.map((source) => [source, { platform: "vmware" }]),
    ["flat guestinfo keys", { platform: "metal" }],
    ["flat guestinfo keys", { platform: "metal", documents: [settings("MODE=keep-config")] }],
  ]) {
    const where = `${options.platform}${options.documents ? " under keep-config" : ""}`;

    test(`${source} on ${where}: it is ignored with a warning, after each of two warm reboots`, async (t) => {
      const life = await memberFrom(t, source, options);
      SOURCES[source].put(life, BY_A_POD);
      for (const _ of ["first", "second"]) {
        await life.goDown("rebooting");
        await life.reboot();
        assertIgnored(life);
        life.assertWarning(SHUT_DOWN);
      }
    });
  }

  for (const [what, options] of [
    ["no metadata", { kind: LEASED }],
    ["no metadata, on metal", { kind: LEASED, platform: "metal" }],
    ["a CD", {}],
  ]) {
    test(`a member with ${what} ignores an address and a name server`, async (t) => {
      const life = await joinedNode(t, { onVmware: true, ...options });
      SOURCES["flat guestinfo keys"].put(life, BY_A_POD);
      await life.goDown("rebooting");
      await life.reboot();
      assertIgnored(life);
      if (options.kind) life.assertWarning(SHUT_DOWN);
    });
  }

  for (const [platform, sources] of [
    ["vmware", "none"],
    ["metal", "none"],
    ["metal", "guestinfo"],
  ]) {
    test(`on ${platform} it is ignored under SOURCES=${sources} when the config loads late`, async (t) => {
      const life = await memberFrom(t, "flat guestinfo keys", { platform });
      await life.patch(settings(`SOURCES=${sources}`));
      SOURCES["flat guestinfo keys"].put(life, BY_A_POD);
      await life.boot({ holdConfig: true });
      await life.catchUp();
      life.node.acquireConfig();
      await life.join();
      assertIgnored(life);
    });
  }

  test("it is ignored when META loads late", async (t) => {
    const life = await memberFrom(t, "guestinfo.metadata");
    metadata.put(life, BY_A_POD);
    life.node.applyAsUser(life.userConfig, "staged");
    await life.boot({ holdMeta: true });
    await life.catchUp();
    life.node.loadMeta();
    await life.join();
    assertIgnored(life);
  });

  test("it is ignored when the pod writes as it is stopped", async (t) => {
    const life = await memberFrom(t, "guestinfo.metadata");
    life.node.once("podsStopping", () => metadata.put(life, BY_A_POD));
    await life.goDown();
    await life.reboot();
    assertIgnored(life);
  });

  test("it is ignored after a crash, though an earlier shutdown was clean", async (t) => {
    const life = await memberFrom(t, "guestinfo.metadata");
    await life.goDown();
    await life.reboot();
    metadata.put(life, BY_A_POD);
    await life.reboot();
    assertIgnored(life);
    life.assertWarning(SHUT_DOWN);
  });

  test("it is ignored after a crash that ends a boot with a damaged ledger", async (t) => {
    const life = await memberFrom(t, "guestinfo.metadata");
    life.node.applyAsUser(life.node.config.replace("LEDGER={", "LEDGER={{"), "staged");
    await life.goDown();
    await life.reboot();
    life.assertState("refused");
    metadata.put(life, BY_A_POD);
    life.node.applyAsUser(life.userConfig, "staged");
    await life.reboot();
    assertIgnored(life);
  });

  test("it is ignored after a boot that a staged change put under report-only", async (t) => {
    const life = await memberFrom(t, "guestinfo.metadata");
    const { config } = life.node;
    // Only a reader of YAML sees the mode here.
    const staged = patchConfig(config, settings("MODE=report-only"));
    life.node.applyAsUser(
      staged.replace(/GUEST_AGENT_MODE=report-only/, '"GUEST_AGENT_MODE=report\\x2donly"'),
      "staged",
    );
    await life.goDown("shutting down", 4000);
    await life.reboot();
    metadata.put(life, BY_A_POD);
    life.node.applyAsUser(config, "staged");
    await life.reboot();
    assertIgnored(life);
  });

  test("it is ignored after a crash that follows a restart of the CRI on the running node", async (t) => {
    const life = await memberFrom(t, "guestinfo.metadata");
    life.node.setService("cri", false);
    await life.catchUp();
    metadata.put(life, BY_A_POD);
    await life.reboot();
    assertIgnored(life);
  });

  test("it does not hide the host's new CD, even if it is damaged", async (t) => {
    const life = await joinedNode(t, { onVmware: true });
    life.host.set("metadata", "network: [");
    life.insert(filesFor({ address: NEW }));
    await life.reboot();
    life.assertInForce(itemsWith(NEW));
  });

  test("FOLLOW=live lets it count, at once", async (t) => {
    const life = await memberFrom(t, "guestinfo.metadata", { documents: [settings("FOLLOW=live")] });
    metadata.put(life, { address: NEW });
    await life.untilInForce(...itemsWith(NEW));
  });
});

lives("guestinfo that the host wrote", (test) => {
  for (const [source, stage, options] of [
    ...GUESTINFO.map((source) => [source, "shutting down", { platform: "vmware" }]),
    ["guestinfo.metadata", "rebooting", { platform: "metal" }],
    ["guestinfo.metadata", "shutting down", { platform: "metal", documents: [settings("MODE=keep-config")] }],
  ]) {
    const where = `${options.platform}${options.documents ? " under keep-config" : ""}`;

    test(`${source} on ${where}: a change while the machine is off renumbers it for good`, async (t) => {
      const life = await memberFrom(t, source, options);
      await life.goDown(stage);
      SOURCES[source].put(life, { address: NEW, name: "other" });
      await life.reboot();
      life.assertInForce(itemsWith(NEW));
      life.assertLoggedRemoval("192.0.2.21", /metadata/);
      await life.restartAgent();
      await life.reboot();
      life.assertInForce(itemsWith(NEW));
      life.assertState("applied");
      assert.doesNotMatch(life.status.warnings.join("\n"), SHUT_DOWN);
    });
  }

  test("a change after a loss of power does not count, and doing as the warning says does", async (t) => {
    const life = await memberFrom(t, "guestinfo.metadata");
    await life.agent.kill();
    metadata.put(life, { address: "192.0.2.77/24" });
    await life.reboot();
    life.assertUnharmed();
    life.assertWarning(SHUT_DOWN);
    await life.goDown();
    metadata.put(life, { address: NEW });
    await life.reboot();
    life.assertInForce(itemsWith(NEW));
  });

  test("a change while the machine is off counts though the config loads late and the agent restarts", async (t) => {
    const life = await memberFrom(t, "guestinfo.metadata");
    await life.goDown();
    metadata.put(life, { address: NEW });
    await life.boot({ holdConfig: true });
    await life.catchUp();
    await life.agent.stop();
    life.node.acquireConfig();
    life.startAgent();
    await life.untilInForce(...itemsWith(NEW));
  });

  test("the first guestinfo of a member that had a CD counts if it came while the machine was off", async (t) => {
    const life = await joinedNode(t, { onVmware: true });
    await life.goDown();
    life.eject();
    metadata.put(life, { address: NEW });
    await life.reboot();
    life.assertInForce(itemsWith(NEW));
  });

  test("a member's first metadata counts beside the user data that it has always had", async (t) => {
    const life = await newNode(t, {
      disc: null,
      onVmware: true,
      nics: [{ ...NICS[0], lease: { address: "203.0.113.7/24" } }],
    });
    life.host.set("userdata", life.userConfig);
    life.startAgent();
    await life.join();
    await life.goDown();
    metadata.put(life, { address: NEW });
    await life.reboot();
    assert.deepEqual(life.node.addresses(), [NEW]);
  });

  test("a customization counts on a running member, and the OVF environment does not undo it", async (t) => {
    const life = await memberFrom(t, "the OVF environment");
    await sendPackage((command) => life.host.ask(command), packageOf(custCfg({ address: "192.0.2.66" })));
    await life.until("the customization's success", () => deployStates(life.host).includes("5 0"));
    life.assertInForce(itemsWith(NEW));
    await life.goDown("rebooting");
    await life.reboot();
    life.assertInForce(itemsWith(NEW));
  });
});
