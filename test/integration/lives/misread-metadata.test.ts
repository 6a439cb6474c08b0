import assert from "node:assert/strict";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { startVmwareHost } from "../../fakes/vmware/host.ts";
import { AGENT_BINARY } from "../../rigs/agent.ts";
import { attempt } from "../../rigs/scratch.ts";
import { installedNode, joinedNode, lives, newNode } from "./life.ts";
import { ipv4, KINDS } from "./networks.ts";

// Metadata that is saved oddly, mistyped, unreadable, another machine's, or comes too late.

const { disc, discWith } = KINDS.nic;
const OTHER_DISC = discWith(ipv4("192.0.2.66/24"), "other");
const guestinfo = (key) => `local-hostname: node-1\n${key}:\n${disc["network-config"].replace(/^(?=.)/gm, "  ")}`;

function ovfEnvironment(own, sibling = {}) {
  const section = (properties) => {
    const lines = Object.entries(properties).map(([key, value]) => `<Property oe:key="${key}" oe:value="${value}"/>`);
    return `<PropertySection>${lines.join("")}</PropertySection>`;
  };
  const namespace = "http://schemas.dmtf.org/ovf/environment/1";
  const inside = `${section(own)}<Entity oe:id="sibling">${section(sibling)}</Entity>`;
  return `<?xml version="1.0"?>\n<Environment xmlns="${namespace}" xmlns:oe="${namespace}" oe:id="">${inside}</Environment>`;
}

lives("misread metadata", (test) => {
  test("a file with a byte order mark and a code-page byte in a comment is read as the clean file", async (t) => {
    // The first key is the one that a mark can garble, so it is the one that holds the network.
    const saved = (files) => {
      const text = `\ufeff${files["network-config"].replace("version: 2\n", "")}version: 2\n# Z`;
      return { ...files, "network-config": Buffer.concat([Buffer.from(text), Buffer.from("ürich\n", "latin1")]) };
    };
    const life = await installedNode(t);
    life.insert(saved(disc));
    await life.reboot();
    life.assertUnharmed();
    life.assertState("applied");
    life.assertWrites(1);

    life.insert(saved(OTHER_DISC));
    await life.reboot();
    assert.deepEqual(life.node.addresses(), ["192.0.2.66/24"]);
  });

  test("guestinfo that says `netwrok:` is refused, naming the key", async (t) => {
    const host = await startVmwareHost({ guestinfo: { metadata: guestinfo("network") } }, t);
    const life = await joinedNode(t, { disc: null, platform: "vmware", wrapper: host.wrapper });
    await life.goDown();
    host.forget();
    host.set("metadata", guestinfo("netwrok"));
    await life.reboot();
    life.assertUnharmed();
    life.assertState("refused", /netwrok/);
    life.assertWrites(1);
  });

  test("plan refuses `netwrok:` too", async (t) => {
    const life = await joinedNode(t);
    life.root.write("metadata", guestinfo("netwrok"));
    const command = [AGENT_BINARY, "plan", join(life.root.path, "metadata"), "--config", "-"];
    const { status, stdout, stderr } = attempt(command, { input: life.node.config });
    assert.deepEqual([status, stdout], [1, ""]);
    assert.match(stderr, /^error: .*netwrok/m);
  });

  for (const [when, start] of [
    ["a new node", newNode],
    ["a joined node that may read disks", (t) => joinedNode(t, { env: { GUEST_AGENT_SOURCES: "cdrom,disk" } })],
  ]) {
    test(`a CD that gives EIO ends the search of ${when}, though another cidata disk is there`, async (t) => {
      const life = await start(t);
      const [before, writes] = [life.inForce, life.writes];
      await life.agent?.stop();
      life.eject();
      // No process has memory at address 0, so this file's first bytes give EIO.
      symlinkSync("/proc/self/mem", join(life.root.path, "dev/sr0"));
      life.insert(OTHER_DISC, "vdb");
      await (life.agent ? life.boot() : life.startAgent());
      await life.until("the error", () => /EIO|i\/o error/i.test(JSON.stringify(life.status ?? "")));
      await life.catchUp();
      life.assertInForce(before);
      life.assertWrites(writes);
    });
  }

  const otherNetwork = Buffer.from(OTHER_DISC["network-config"]).toString("base64");
  for (const [what, ovfEnv] of [
    ["a sibling VM's property", ovfEnvironment({}, { "network-config": otherNetwork, hostname: "sibling" })],
    ["a lone host name", ovfEnvironment({ hostname: "node-1" })],
  ]) {
    test(`${what} in the OVF environment does not hide the disc`, async (t) => {
      const host = await startVmwareHost({ guestinfo: { ovfEnv } }, t);
      const life = await newNode(t, { platform: "vmware", wrapper: host.wrapper });
      life.startAgent();
      await life.join();
      life.assertUnharmed();
      assert.equal(life.status.source, "/dev/sr0");
    });
  }

  test("with /run full, an agent that restarts on a running node does not accept a changed disc", async (t) => {
    // With no room for a status file, the log tells the state.
    const life = await newNode(t, { wrapper: ["prlimit", "--fsize=0"] });
    const atRest = () =>
      life.until("a state", () => /^\w+ (applied|degraded|refused|nothing-to-do): /m.test(life.agent.log));
    life.startAgent();
    await life.untilInForce(...life.kind.items);
    life.node.finishBoot();
    await life.agent.stop();
    assert.ok(!existsSync(join(life.root.path, "run/talos-guest-agent/status.json")));
    life.insert(OTHER_DISC);
    life.startAgent();
    await atRest();
    life.assertUnharmed();
    life.assertWrites(1);
  });
});
