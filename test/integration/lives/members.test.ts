import assert from "node:assert/strict";
import { baseConfig } from "../../fakes/machined/configs.ts";
import { Status, StatusError } from "../../fakes/machined/status.ts";
import { makeIso } from "../../generators/iso.ts";
import { installedNode, joinedNode, lives, newNode, RECORD, settings } from "./life.ts";
import { ADDRESS, GENERATED_NAME, itemsWith, KINDS, LEASED, NICS, OTHER_NICS } from "./networks.ts";
import { filesFor, memberFrom, SOURCES } from "./sources.ts";

// A machine is new until its kubelet has run. From then on it keeps the name that it joined with, whoever gave it.

const NEW = "192.0.2.66/24";
const KEEP = { platform: "metal", documents: [settings("MODE=keep-config")] };
/** The lease is the address that the metadata has too, so that only the name is in question. */
const SAME_LEASE = [{ ...NICS[0], lease: { address: ADDRESS, gateway: "192.0.2.1" } }, ...NICS.slice(1)];

lives("a new machine", (test) => {
  for (const [mistake, disc, options] of [
    ["an invalid address", filesFor({ address: "192.0.2.300/24" })],
    ["an invalid address, under keep-config", filesFor({ address: "192.0.2.300/24" }), KEEP],
    ["another machine's MAC", filesFor({ nics: OTHER_NICS })],
    ["a wrong name and address", filesFor({ name: "nod-1", address: NEW })],
    ["a wrong name and address, on metal", filesFor({ name: "nod-1", address: NEW }), { platform: "metal" }],
    ["a wrong label", makeIso(filesFor(), "CDROM")],
    ["no disc", null],
  ]) {
    test(`it gets all of the corrected metadata after a first boot with ${mistake}`, async (t) => {
      const life = await newNode(t, { disc, ...options });
      life.startAgent();
      await life.until("the search", () => life.status?.sources?.cdrom?.state.match(/^(?!not-read)/));
      await life.until("the record", () => life.meta(0x0e));
      await life.catchUp();
      life.insert(filesFor());
      await life.reboot();
      life.assertInForce(KINDS.nic.items);
      life.assertState("applied");
    });
  }

  test("it is still new at its third boot, and takes a source that a member would not", async (t) => {
    const life = await newNode(t, { disc: filesFor({ name: "nod-1", address: NEW }) });
    life.startAgent();
    await life.settle();
    life.eject();
    await life.boot();
    await life.settle();
    SOURCES["a disk"].put(life);
    await life.reboot();
    life.assertInForce(KINDS.nic.items);
  });
});

lives("a member", (test) => {
  test("its name and node IP go on record when the kubelet has run, with no metadata too", async (t) => {
    const life = await joinedNode(t, { kind: LEASED });
    assert.match(life.meta(RECORD) ?? "no record", /^# talos-guest-agent record format 2\n/);
    for (const fact of [GENERATED_NAME, "192.0.2.50"]) assert.ok(life.meta(RECORD).includes(fact), fact);
    life.assertWrites(0);
  });

  for (const [how, options] of [
    ["under keep-config off metal", { documents: [settings("MODE=keep-config")] }],
    ["under keep-config with META's network key in use", { ...KEEP, metaNetwork: "timeServers: []\n" }],
    ["under report-only", { documents: [settings("MODE=report-only")] }],
    ["under HOSTNAME=never", { documents: [settings("HOSTNAME=never")] }],
    ["under SOURCES=none", { documents: [settings("SOURCES=none")] }],
  ]) {
    for (const when of ["at once", "at the next boot"]) {
      test(`one that joined ${how} keeps that name when the setting goes ${when}`, async (t) => {
        const life = await newNode(t, { nics: SAME_LEASE, ...options });
        life.startAgent();
        await life.join();
        life.assertMember(GENERATED_NAME, "192.0.2.21");
        if (when === "at once") await life.apply(baseConfig());
        else life.node.applyAsUser(baseConfig(), "staged");
        life.assertMember(GENERATED_NAME, "192.0.2.21");
        await life.reboot();
        life.assertMember(GENERATED_NAME, "192.0.2.21");
      });
    }
  }

  test("one that joined before a slow first write keeps that name", async (t) => {
    const life = await newNode(t, { nics: SAME_LEASE });
    life.rig.machined.api.beforeNext("ApplyConfiguration", () => {
      life.node.finishBoot();
      throw new StatusError(Status.failedPrecondition, "another apply is in progress");
    });
    life.startAgent();
    await life.untilInForce("name server 192.0.2.53");
    await life.settle();
    life.assertMember(GENERATED_NAME, "192.0.2.21");
    await life.apply(life.userConfig);
    await life.reboot();
    life.assertMember(GENERATED_NAME, "192.0.2.21");
  });

  test("one that joined while a staged change held up the first write keeps that name", async (t) => {
    const life = await newNode(t, { nics: SAME_LEASE });
    life.node.applyAsUser(life.whole("machine: {nodeLabels: {team: blue}}"), "staged");
    life.startAgent();
    await life.until("the metadata", () => life.status?.source);
    await life.catchUp();
    life.node.finishBoot();
    await life.catchUp();
    const { nodeName } = life.node;
    await life.reboot();
    life.assertMember(nodeName, "192.0.2.21");
  });

  for (const platform of ["nocloud", "metal"]) {
    test(`on ${platform} one that joined under the user's name never gets the metadata's`, async (t) => {
      const config = baseConfig().replace("auto: stable", "hostname: mine");
      const life = await newNode(t, { platform, config });
      life.startAgent();
      await life.join();
      life.assertMember("mine", "192.0.2.21");
      await life.apply(baseConfig());
      await life.reboot();
      assert.ok(!life.everInForce.has("name node-1"));
    });

    test(`on ${platform} HOSTNAME=always renames it, and the new name is the one that is restored`, async (t) => {
      const life = await installedNode(t, { platform });
      life.insert(filesFor({ name: "other" }));
      await life.reboot();
      life.assertMember("node-1", "192.0.2.21");
      await life.patch(settings("HOSTNAME=always"));
      life.assertInForce(itemsWith(ADDRESS, "other"));
      life.eject();
      life.node.applyAsUser(life.userConfig, "staged");
      await life.reboot();
      life.assertInForce(itemsWith(ADDRESS, "other"));
    });

    test(`on ${platform} a bad HOSTNAME does not give a node that DHCP names another name`, async (t) => {
      const nics = [{ ...NICS[0], lease: { address: ADDRESS, gateway: "192.0.2.1", hostname: "from-dhcp" } }];
      const disc = KINDS.dhcp.disc;
      const life = await newNode(t, { platform, nics, disc, documents: [settings("HOSTNAME=nevr")] });
      life.startAgent();
      await life.join();
      life.assertMember("from-dhcp", "192.0.2.21");
      life.assertWarning(/HOSTNAME/);
    });

    test(`on ${platform} a bad HOSTNAME in a whole config leaves a member its name`, async (t) => {
      const life = await joinedNode(t, { platform });
      life.insert(filesFor({ name: "other" }));
      await life.apply(life.whole(settings("HOSTNAME=alway")));
      life.assertInForce(KINDS.nic.items);
      await life.reboot();
      life.assertInForce(KINDS.nic.items);
    });
  }

  test("a name that the user gives it in a whole config is not undone", async (t) => {
    const life = await joinedNode(t);
    await life.apply(baseConfig().replace("auto: stable", "hostname: mine"));
    await life.reboot();
    life.assertInForce(itemsWith(ADDRESS, "mine"));
  });

  test("a record of format 1 beside a config in STATE is a member's, and is rewritten as format 2", async (t) => {
    const wanted = {
      hostname: "node-1",
      links: [
        {
          name: "eth0",
          kind: "ethernet",
          mac: NICS[0].mac,
          addresses: [ADDRESS],
          routes: [{ to: "0.0.0.0/0", via: "192.0.2.1" }],
        },
      ],
      nameservers: ["192.0.2.53"],
      search: [],
      rules: [],
    };
    const uuid = "4210a1b2-c3d4-4e5f-8a6b-7c8d9e0f1a2b";
    const record = `# talos-guest-agent record format 1\n${JSON.stringify({ uuid, nics: NICS, source: "cdrom", wanted })}`;
    const life = await newNode(t, { uuid, disc: null, stateConfig: baseConfig(), meta: { [RECORD]: record } });
    SOURCES["a disk"].put(life, { address: NEW, name: "other" });
    life.startAgent();
    await life.join();
    life.assertUnharmed();
    assert.match(life.meta(RECORD), /^# talos-guest-agent record format 2\n/);
    life.insert(filesFor({ address: NEW, name: "other" }));
    await life.reboot();
    life.assertMember("node-1", "192.0.2.66");
  });
});

lives("a machine that was reset", (test) => {
  for (const [before, after, options] of [
    ["a CD", "a disk", { platform: "metal" }],
    ["a CD", "guestinfo.metadata", { onVmware: true }],
    ["guestinfo.metadata", "guestinfo.metadata", {}],
    ["a CD", "a CD", KEEP],
  ]) {
    test(`it takes its name and network from ${after}, where they came from ${before}`, async (t) => {
      const life = await memberFrom(t, before, options);
      await life.reset();
      SOURCES[before].remove?.(life);
      SOURCES[after].put(life, { address: NEW, name: "other" });
      await life.reboot();
      life.assertInForce(itemsWith(NEW, "other"));
      life.assertMember("other", "192.0.2.66");
    });
  }

  for (const platform of ["nocloud", "metal"]) {
    test(`on ${platform} its name and network stand, until metadata replaces them at a later boot`, async (t) => {
      const life = await joinedNode(t, { platform });
      await life.reset();
      life.eject();
      await life.boot();
      await life.settle();
      life.assertInForce(KINDS.nic.items);
      life.insert(filesFor({ address: NEW, name: "other" }));
      await life.reboot();
      life.assertInForce(itemsWith(NEW, "other"));
    });
  }

  test("it does not take a name that it was only offered, once that metadata is gone", async (t) => {
    const life = await installedNode(t);
    life.insert(filesFor({ name: "other" }));
    await life.reboot();
    life.eject();
    await life.reset();
    await life.reboot();
    life.assertInForce(KINDS.nic.items);
  });

  test("it is a member again once its kubelet has run", async (t) => {
    const life = await joinedNode(t);
    await life.reset();
    await life.reboot();
    life.insert(filesFor({ name: "other" }));
    await life.reboot();
    life.assertMember("node-1", "192.0.2.21");
  });
});
