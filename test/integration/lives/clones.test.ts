import "../../rigs/loopback.ts";
import assert from "node:assert/strict";
import { baseConfig } from "../../fakes/machined/configs.ts";
import { startSeedServer } from "../../fakes/seed-server.ts";
import { firstBoot, installedNode, lives, newNode, RECORD, settings } from "./life.ts";
import { ADDRESS, itemsWith, KINDS, LEASED, NICS, OTHER_NICS, OTHER_UUID } from "./networks.ts";
import { filesFor, memberFrom, SOURCES } from "./sources.ts";

// What makes a clone, and how it changes its name. machines.test.ts has clones and restores for each kind of link.

const NEW = "192.0.2.66/24";
const CLONE = { uuid: OTHER_UUID, nics: OTHER_NICS };
const ITS_OWN = { address: NEW, name: "other", nics: OTHER_NICS };

/** Boots a clone of a member whose seed now takes three seconds to answer with `files`. `names` gets each name it has. */
async function cloneWithSlowSeed(t, files, options = {}) {
  const pages = Object.fromEntries(Object.entries(filesFor()).map(([name, text]) => [`/${name}`, text]));
  const life = await newNode(t, { disc: null, ...options });
  life.root.write("proc/cmdline", `ds=nocloud;s=${(await startSeedServer(t, pages)).origin}/\n`);
  await firstBoot(life);
  pages["/network-config"] = files["network-config"];
  pages["/meta-data"] = (_, response) => setTimeout(() => response.end(files["meta-data"]), 3000);
  await life.boot(CLONE);
  const names = new Set([life.node.hostname]);
  life.node.on("network", () => names.add(life.node.hostname));
  return { life, names };
}

lives("a clone", (test) => {
  for (const [where, options] of [
    ["off metal", {}],
    ["on metal", { platform: "metal" }],
    ["under keep-config", { platform: "metal", documents: [settings("MODE=keep-config")] }],
  ]) {
    test(`${where} it goes from its parent's name straight to its own, though the search is slow`, async (t) => {
      const { life, names } = await cloneWithSlowSeed(t, filesFor(ITS_OWN), options);
      await life.untilInForce(...itemsWith(NEW, "other"));
      assert.deepEqual([...names], ["node-1", "other"]);
    });
  }

  test("it sheds its parent's name once a slow search has ended with none of its own", async (t) => {
    const { life } = await cloneWithSlowSeed(t, { ...filesFor(ITS_OWN), "meta-data": "instance-id: i-2\n" });
    await life.untilInForce(`${NEW} on eth0`);
    await life.until("the end of the parent's name", () => life.node.hostname !== "node-1");
  });

  for (const [parents, own] of [
    ["a CD", "a disk"],
    ["a CD", "guestinfo.metadata"],
    ["guestinfo.metadata", "guestinfo.metadata"],
  ]) {
    test(`it takes ${own} though its parent had ${parents} and lost power, and is then a member`, async (t) => {
      const life = await memberFrom(t, parents, { onVmware: SOURCES[own].onVmware });
      SOURCES[parents].remove?.(life);
      SOURCES[own].put(life, ITS_OWN);
      await life.reboot(CLONE);
      life.assertInForce(itemsWith(NEW, "other"));
      assert.doesNotMatch(life.meta(RECORD), /node-1|192\.0\.2\.21/);
      life.insert(filesFor({ ...ITS_OWN, name: "third" }));
      await life.reboot();
      life.assertMember("other", "192.0.2.66");
    });
  }

  test("one with its parent's MACs is known by guestinfo that names another machine", async (t) => {
    const life = await memberFrom(t, "guestinfo.metadata");
    await life.goDown();
    SOURCES["guestinfo.metadata"].put(life, { ...ITS_OWN, nics: NICS });
    await life.reboot({ uuid: OTHER_UUID });
    life.assertInForce(itemsWith(NEW, "other"));
  });

  test("one of a member that had no metadata takes its own name", async (t) => {
    const life = await installedNode(t, { kind: LEASED });
    life.insert(filesFor(ITS_OWN));
    await life.reboot(CLONE);
    life.assertInForce(itemsWith(NEW, "other"));
  });

  for (const platform of ["nocloud", "metal"]) {
    test(`on ${platform} one whose kubelet starts before the agent takes its own name, and keeps it`, async (t) => {
      const life = await installedNode(t, { platform });
      life.insert(filesFor(ITS_OWN));
      await life.reboot({ ...CLONE, running: true });
      life.assertInForce(itemsWith(NEW, "other"));
      await life.reboot();
      life.assertInForce(itemsWith(NEW, "other"));
    });
  }

  test("one that keeps the name which its parent's user gave is a member once its kubelet has run", async (t) => {
    const config = baseConfig().replace("auto: stable", "hostname: mine");
    const life = await installedNode(t, { config, kind: { ...KINDS.nic, items: itemsWith(ADDRESS, "mine") } });
    life.insert(filesFor(ITS_OWN));
    await life.reboot(CLONE);
    life.eject();
    SOURCES["a disk"].put(life, { ...ITS_OWN, address: "192.0.2.13/24" });
    await life.reboot();
    life.assertInForce(itemsWith(NEW, "mine"));
  });

  test("one whose metadata comes only at its second boot is still new", async (t) => {
    const life = await installedNode(t);
    life.eject();
    await life.boot(CLONE);
    await life.settle();
    life.insert(filesFor(ITS_OWN));
    await life.reboot();
    life.assertInForce(itemsWith(NEW, "other"));
  });

  test("a machine with no UUID is one if it has other MACs and metadata for another machine", async (t) => {
    const life = await installedNode(t, { uuid: null });
    life.insert(filesFor(ITS_OWN));
    await life.reboot({ nics: OTHER_NICS });
    life.assertInForce(itemsWith(NEW, "other"));
  });

  test("a machine that has its recorded UUID is none, whatever its MACs and metadata", async (t) => {
    const life = await installedNode(t);
    life.insert(filesFor(ITS_OWN));
    await life.reboot({ nics: OTHER_NICS });
    life.assertInForce(itemsWith(NEW, "node-1"));
  });

  test("a restore is none, though a tenant's disk names another machine", async (t) => {
    const life = await installedNode(t);
    life.eject();
    SOURCES["a disk"].put(life, { ...ITS_OWN, nics: NICS });
    await life.reboot({ uuid: OTHER_UUID });
    life.assertUnharmed();
  });
});
