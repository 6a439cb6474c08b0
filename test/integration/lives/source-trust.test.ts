import "../../rigs/loopback.ts";
import assert from "node:assert/strict";
import { buriedByCaphv } from "../../fakes/caphv.ts";
import { baseConfig } from "../../fakes/machined/configs.ts";
import { startSeedServer } from "../../fakes/seed-server.ts";
import { SERIAL } from "../../rigs/sources.ts";
import { firstBoot, installedNode, joinedNode, lives, newNode, RECORD, settings } from "./life.ts";
import { itemsWith, LEASED, OTHER_NICS } from "./networks.ts";
import { attachDisk, detachDisk, filesFor, memberFrom, SOURCES } from "./sources.ts";

// What only the host can write counts on a member. A disk counts only if it is the very disk on record.

const NEW = "192.0.2.66/24";
const KEEP = { platform: "metal", documents: [settings("MODE=keep-config")] };
const BY_A_TENANT = { address: "192.0.2.13/24", name: "intruder" };
const TENANTS_VALUES = /192\.0\.2\.13\b|intruder/;
const TENANTS_DISK = { name: "vdc", slot: 6, serial: "pvc-7" };

lives("a member that moves to another hypervisor", (test) => {
  for (const [from, to, options] of [
    ["guestinfo.metadata", "a CD", { platform: "vmware" }],
    ["guestinfo.metadata", "a CD", KEEP],
    ["the OVF environment", "fw_cfg", { platform: "metal" }],
    ["a disk", "a CD"],
    ["a CD", "the kernel line"],
    ["fw_cfg", "a CD"],
  ]) {
    test(`${to} counts where ${from} is on record${options === KEEP ? ", under keep-config" : ""}`, async (t) => {
      const life = await memberFrom(t, from, options);
      SOURCES[from].remove?.(life);
      life.host = undefined;
      SOURCES[to].put(life, { address: NEW, name: "other", nics: OTHER_NICS });
      await life.reboot({ nics: OTHER_NICS, platform: options?.platform === "metal" ? "metal" : "nocloud" });
      life.assertInForce(itemsWith(NEW));
      life.assertState("applied");
    });
  }

  test("a seed in the SMBIOS serial counts where a CD is on record", async (t) => {
    const life = await joinedNode(t);
    const pages = Object.entries(filesFor({ address: NEW })).map(([name, text]) => [`/${name}`, text]);
    life.root.write(SERIAL, `ds=nocloud;s=${(await startSeedServer(t, Object.fromEntries(pages))).origin}/\n`);
    life.eject();
    await life.reboot();
    life.assertInForce(itemsWith(NEW));
  });

  test("nothing new goes on record before its config has loaded, as that may rule the source out", async (t) => {
    const life = await joinedNode(t, { platform: "metal" });
    await life.patch(settings("SOURCES=none"));
    life.insert(filesFor({ address: NEW }));
    await life.boot({ holdConfig: true });
    await life.until("the search", () => life.status?.sources?.cdrom);
    await life.catchUp();
    assert.doesNotMatch(life.meta(RECORD), /192\.0\.2\.66/);
    life.node.acquireConfig();
    await life.join();
    life.assertInForce(life.kind.items);
  });
});

lives("a disk", (test) => {
  for (const [where, options] of [
    ["off metal", {}],
    ["on metal", { platform: "metal" }],
    ["under keep-config", KEEP],
    ["under SOURCES=disk", { documents: [settings("SOURCES=disk")] }],
  ]) {
    test(`${where} a tenant's does not steer a member that has no metadata`, async (t) => {
      const life = await installedNode(t, { kind: LEASED, ...options });
      attachDisk(life, filesFor(BY_A_TENANT), TENANTS_DISK);
      await life.reboot();
      life.assertNeverTook(TENANTS_VALUES);
      life.assertUnharmed();
    });
  }

  test("the one that gave the metadata goes on record, though one with only user data comes first", async (t) => {
    const life = await newNode(t, { disc: null });
    const own = { name: "vdc", slot: 6, serial: "seed-1" };
    attachDisk(life, { "user-data": "#cloud-config\n" }, { serial: "pvc-7" });
    attachDisk(life, filesFor(), own);
    await firstBoot(life);
    attachDisk(life, filesFor(BY_A_TENANT), { serial: "pvc-7" });
    attachDisk(life, filesFor({ address: "192.0.2.66/24" }), own);
    await life.reboot();
    life.assertNeverTook(TENANTS_VALUES);
    life.assertInForce(itemsWith("192.0.2.66/24"));
  });

  const scsi = { name: "sdb", wwid: "naa.6000c29a1b2c3d4e" };
  for (const [known, recorded, same, another] of [
    ["its serial", { serial: "seed-1" }, { serial: "seed-1", name: "vdd", slot: 7 }, { serial: "pvc-7" }],
    ["its WWID", scsi, { ...scsi, name: "sdc", slot: 7 }, { ...scsi, wwid: "naa.6000c29ffffffff0" }],
    ["its place on the bus", {}, { name: "vdd" }, { slot: 6 }],
    ["its size", {}, {}, { sectors: 16_384 }],
  ]) {
    test(`the one on record is known by ${known}: it counts when it changes, and another does not`, async (t) => {
      const life = await newNode(t, { disc: null });
      attachDisk(life, filesFor(), recorded);
      await firstBoot(life);
      attachDisk(life, filesFor(BY_A_TENANT), another);
      await life.reboot();
      life.assertNeverTook(TENANTS_VALUES);
      life.assertUnharmed();
      detachDisk(life, another.name);
      attachDisk(life, filesFor({ address: NEW }), same);
      await life.reboot();
      life.assertInForce(itemsWith(NEW));
    });
  }

  for (const source of ["a CD", "a disk", "fw_cfg"]) {
    test(`a tenant's neither hides a change of ${source} nor makes it ambiguous`, async (t) => {
      const life = await memberFrom(t, source);
      attachDisk(life, filesFor(BY_A_TENANT), TENANTS_DISK);
      SOURCES[source].put(life, { address: NEW });
      await life.reboot();
      life.assertNeverTook(TENANTS_VALUES);
      life.assertInForce(itemsWith(NEW));
      life.assertState("applied");
    });
  }

  test("FOLLOW=live lets any count", async (t) => {
    const life = await joinedNode(t, { kind: LEASED, documents: [settings("FOLLOW=live")] });
    attachDisk(life, filesFor({ address: NEW }), TENANTS_DISK);
    await life.untilInForce(`${NEW} on eth0`);
  });
});

lives("a machine config in the metadata", (test) => {
  const version = "v1.13.9";
  const userData = buriedByCaphv(baseConfig({ version }).replace("clusterName: demo", "clusterName: found"));

  async function bootIntoMaintenance(life) {
    await life.boot({ config: undefined });
    await life.until("the metadata", () => life.status?.source);
    await life.catchUp();
  }

  for (const source of ["a disk", "guestinfo.metadata"]) {
    const { onVmware, put } = SOURCES[source];

    test(`from ${source} it counts on a machine that has never run pods, at its second boot too`, async (t) => {
      const life = await newNode(t, { version, platform: "metal", disc: null, config: undefined, onVmware });
      life.startAgent();
      await life.catchUp();
      put(life, { userData });
      await bootIntoMaintenance(life);
      await life.until("the config", () => /clusterName: found/.test(life.node.stateConfig));
    });

    test(`from ${source} it does not count after a reset, at any later boot, though the network does`, async (t) => {
      const life = await joinedNode(t, { version, platform: "metal", kind: LEASED, onVmware });
      put(life, { userData });
      await life.reset();
      for (const _ of ["first", "second"]) {
        await bootIntoMaintenance(life);
        await life.untilInForce("192.0.2.21/24 on eth0");
        await life.catchUp();
        assert.equal(life.node.stateConfig, undefined, `the config was applied\n${life.log}`);
      }
    });
  }

  for (const source of ["a CD", "a disk"]) {
    test(`from ${source} that is on record it counts after a reset`, async (t) => {
      const life = await memberFrom(t, source, { version });
      await life.reset();
      SOURCES[source].put(life, { userData });
      await bootIntoMaintenance(life);
      await life.until("the config", () => /clusterName: found/.test(life.node.stateConfig));
    });
  }
});
