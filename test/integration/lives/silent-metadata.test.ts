import "../../rigs/loopback.ts";
import assert from "node:assert/strict";
import { startSeedServer } from "../../fakes/seed-server.ts";
import { SERIAL } from "../../rigs/sources.ts";
import { firstBoot, installedNode, joinedNode, lives, newNode } from "./life.ts";
import { EVERY_KIND, KINDS } from "./networks.ts";

// Metadata that says nothing about the network is not metadata that wants none.

const withNetwork = (text) => (disc) => ({ ...disc, "network-config": text });
const SILENCES = {
  "is empty": withNetwork(""),
  "has only comments": withNetwork("# Filled in by the IPAM controller.\n# version: 2\n"),
  "is `config: disabled`": withNetwork("config: disabled\n"),
  "is `network: {config: disabled}`": withNetwork("network:\n  config: disabled\n"),
  "has no key that the agent knows": withNetwork("version: 2\nethernet:\n  eth0: {dhcp4: true}\n"),
  "has only a version": withNetwork("version: 2\n"),
  "is not on the disc": (disc) => ({ "meta-data": disc["meta-data"] }),
};

lives("silent metadata", (test) => {
  for (const [name, kind] of EVERY_KIND) {
    const silences = Object.entries(SILENCES).slice(0, name === "nic" ? undefined : 1);
    for (const [what, change] of silences) {
      test(`${name}: the network stays when network-config ${what}`, async (t) => {
        const life = await installedNode(t, { kind });
        life.insert(change(kind.disc));
        await life.reboot();
        life.assertUnharmed();
        life.assertWrites(1);
      });
    }
  }

  test("the network and the name stay when every file is empty", async (t) => {
    const life = await installedNode(t);
    life.insert({ "meta-data": "", "network-config": "", "user-data": "" });
    await life.reboot();
    life.assertUnharmed();
    life.assertWrites(1);
  });

  test("the name stays when the metadata no longer has one", async (t) => {
    const life = await installedNode(t);
    life.insert({ ...KINDS.nic.disc, "meta-data": "instance-id: 7\n" });
    await life.reboot();
    life.assertUnharmed();
  });

  for (const code of [403, 404, 500]) {
    test(`the network stays when a seed answers ${code} for network-config`, async (t) => {
      const life = await newNode(t, { disc: null });
      const pages = Object.fromEntries(Object.entries(KINDS.nic.disc).map(([name, text]) => [`/${name}`, text]));
      const { origin, requests } = await startSeedServer(t, pages);
      life.root.write(SERIAL, `ds=nocloud;s=${origin}/\n`);
      await firstBoot(life);
      pages["/network-config"] = (_, response) => response.writeHead(code).end();
      requests.length = 0;
      await life.boot();
      await life.until("the request", () => requests.some(({ url }) => url === "/network-config"));
      await life.until("its outcome", () => life.status?.state === "applied" || life.status?.cause.includes(code));
      await life.catchUp();
      life.assertUnharmed();
      life.assertWrites(1);
    });
  }

  for (const name of ["nic", "bond", "vlan", "ipv6"]) {
    test(`${name}: before a config on metal, META keeps the network when only a name is left`, async (t) => {
      const kind = KINDS[name];
      const life = await newNode(t, { kind, platform: "metal", config: undefined });
      life.startAgent();
      await life.untilState("applied");
      const before = life.inForce;
      assert.ok(before.includes(`${kind.address} on ${kind.link}`));
      life.eject();
      life.root.write("proc/cmdline", "talos.platform=metal ds=nocloud;h=node-1\n");
      await life.boot();
      await life.settle();
      life.assertInForce(before);
      assert.deepEqual(life.taken, []);
    });
  }

  test("with FOLLOW=live, a running node keeps its network when the disc goes silent", async (t) => {
    const life = await joinedNode(t, { env: { GUEST_AGENT_FOLLOW: "live" } });
    life.insert(withNetwork("")(life.kind.disc));
    await life.until("the new disc", () => /says nothing about the network/.test(life.status.cause));
    await life.apply(life.userConfig);
    life.assertUnharmed();
  });
});
