import assert from "node:assert/strict";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { OUT } from "../../build/project.ts";
import { isHost, TARGETS } from "../../build/targets.ts";
import { baseConfig } from "../fakes/machined/configs.ts";
import { startRig } from "../rigs/agent.ts";
import { scratchFolder, succeed } from "../rigs/scratch.ts";
import { serviceRoot, startService } from "../rigs/service.ts";

function unpack(t, arch) {
  const tree = scratchFolder(t);
  succeed(["tar", "--extract", "--file", join(OUT, `extension-${arch}.tar`), "--directory", tree]);
  return tree;
}

test("on bare metal the service says once that it has nothing to do, and stays up in its read-only root", async (t) => {
  const rig = await startRig({ platform: "metal", config: baseConfig() }, t);
  const agent = startService(unpack(t, TARGETS.find(isHost).arch), rig);
  const { source, channels, warnings } = await agent.waitForStatus("nothing-to-do");
  assert.deepEqual([source, channels.vmware.state, channels.qemu.state, warnings], [null, "absent", "absent", []]);

  const pid = readFileSync(join(rig.root.path, "pid"), "utf8");
  assert.match(readFileSync(`/proc/${pid}/mounts`, "utf8"), /^\S+ \/ \S+ ro,/m);

  // The node's life goes on, and the agent follows it without another word.
  rig.node.finishBoot();
  await rig.machined.stop();
  await agent.waitForStatus((status) => status.channels.talos.state !== "connected");
  await rig.machined.start();
  rig.node.addNic({ name: "eth1", mac: "52:54:00:aa:00:02", lease: { address: "192.0.2.77/24" } });
  await agent.waitForStatus((status) => status.addresses.includes("192.0.2.77"));
  assert.equal(await agent.stop(), 0);
  assert.equal(agent.log.match(/nothing-to-do/g).length, 1, agent.log);
  assert.equal(rig.node.config, baseConfig());
});

// The agent loads system.node when it finds a QEMU port, and calls it only if that port is a device. So a plain file
// as the port shows whether a load works, and vmtools.node under that name is loaded with no way to trap or use vsock.
for (const target of TARGETS) {
  const emulator = isHost(target) ? undefined : `/usr/bin/qemu-${target.gnuArch}-static`;
  for (const [file, outcome, detail] of [
    ["system.node", "loads", /not a character device/],
    ["vmtools.node", "loads", /not a character device/],
    // A sound library, but no addon.
    ["lib/libdl.so.2", "does not load", /cannot load/],
  ]) {
    test(`the ${target.arch} binary ${outcome} ${file} as an addon${emulator ? ", under qemu-user" : ""}`, async (t) => {
      const rig = await startRig({ config: baseConfig() }, t);
      const tree = unpack(t, target.arch);
      copyFileSync(join(serviceRoot(tree), file), join(serviceRoot(tree), "system.node"));
      rig.root.write("sys/class/virtio-ports/vport0p1/name", "org.qemu.guest_agent.0\n");
      rig.root.write("dev/vport0p1", "");
      const agent = startService(tree, rig, { emulator });
      const { channels } = await agent.waitForStatus((status) => status.channels.qemu.detail, 300_000);
      assert.match(channels.qemu.detail, detail);
      assert.doesNotMatch(agent.log, /code cache/i);
    });
  }
}
