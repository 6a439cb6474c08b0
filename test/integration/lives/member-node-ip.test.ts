import assert from "node:assert/strict";
import { installedNode, interfaces, joinedNode, lives, RECORD, settings } from "./life.ts";
import { discOf, ethernet, ipv4, NICS, STORAGE, WITH_STORAGE } from "./networks.ts";
import { filesFor } from "./sources.ts";

// Talos takes the lowest address for the node IP. The agent must not move a member's, and must follow a user who does.

const LOWER = "10.9.0.21/24";
const discWith = (index, fields) => discOf({ ethernets: { ...ethernet(0, ipv4()), ...ethernet(index, fields) } });

lives("a member's node IP", (test) => {
  for (const [what, disc] of [
    ["turns DHCP on", discWith(1, { dhcp4: true })],
    ["leaves a NIC to Talos's default DHCP", filesFor()],
  ]) {
    test(`it does not move to a lower lease when new metadata ${what}`, async (t) => {
      const nics = [NICS[0], { ...NICS[1], lease: { address: "10.9.0.7/24" } }];
      const life = await installedNode(t, { kind: WITH_STORAGE, nics });
      life.insert(disc);
      await life.reboot();
      life.assertMember("node-1", "192.0.2.21");
    });
  }

  for (const mode of ["release", "keep-config"]) {
    test(`it does not move to a lower address of new metadata, nor later under ${mode}`, async (t) => {
      const life = await installedNode(t, { platform: "metal" });
      life.insert(discWith(1, { addresses: [LOWER] }));
      await life.reboot();
      life.assertUnharmed(`${LOWER} on eth1`);
      await life.patch(settings(`MODE=${mode}`));
      await life.reboot();
      if (mode === "keep-config") await life.apply(life.whole(settings(`MODE=${mode}`)));
      life.assertMember("node-1", "192.0.2.21");
    });
  }

  test("a release keeps the one that the user has moved it to", async (t) => {
    const life = await joinedNode(t, { kind: WITH_STORAGE });
    await life.patch("machine: {kubelet: {nodeIP: {validSubnets: [198.51.100.0/24]}}}");
    await life.reboot();
    await life.release();
    assert.ok(life.inForce.includes(`${STORAGE} on eth1`), life.log);
  });

  test("new metadata does not move it back from the user's address", async (t) => {
    const life = await joinedNode(t);
    await life.patch(interfaces({ interface: "eth1", addresses: [LOWER] }));
    await life.reboot();
    // The record follows a second after the config has changed. Only the stand-in can boot twice in less than that.
    await life.until("the user's node IP on record", () => life.meta(RECORD).includes('"nodeIps":["10.9.0.21"]'));
    life.insert(discWith(2, { addresses: ["172.16.0.21/24"] }));
    await life.reboot();
    assert.deepEqual(life.node.nodeIps, ["10.9.0.21"]);
  });

  test("under report-only the old one is not missed once the user has renumbered the node", async (t) => {
    const life = await joinedNode(t);
    const routes = [{ network: "0.0.0.0/0", gateway: "192.0.2.1" }];
    const renumbered = interfaces({ interface: "eth0", addresses: ["192.0.2.66/24"], routes });
    await life.apply(life.whole(`${renumbered}---\n${settings("MODE=report-only")}`));
    await life.reboot();
    life.assertState("nothing-to-do");
  });
});
