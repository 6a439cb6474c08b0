import assert from "node:assert/strict";
import { namesOf, untilShown, untilWritten } from "../judge.ts";
import type { Life } from "../life.ts";
import { discOf, planOf } from "./metadata.ts";
import { joinAsWorker, sendWhole, workerConfig } from "./steps.ts";

/** A member's disk boots in another machine with its own metadata. Then that one is sent its parent's config. */
export const clone: Life = {
  name: "clone",
  platforms: ["metal"],
  needs: ["kubernetes"],
  async run(lab) {
    const [parentPlan, plan] = [planOf(1), planOf(2)];
    const parent = lab.newNode(parentPlan.address, { nics: parentPlan.nics, disc: discOf(parentPlan) });
    await joinAsWorker(lab, parent, parentPlan);
    await untilWritten(parent);
    const parentConfig = await parent.liveConfig();

    const node = lab.newNode(plan.address, { nics: plan.nics, disc: discOf(plan) });
    await lab.step("a clone has only its own address and name", async () => {
      await parent.stopFromHost("shutdown");
      parent.machine.copyDiskTo(node.machine);
      node.hasConfig = true;
      await node.boot();
      await untilWritten(node);
      await untilShown(node, plan.member);
    });
    await lab.check("its name changes in one step, with no generated name between", async () => {
      const names = namesOf(node);
      const afterParent = names.slice(names.indexOf(parentPlan.name) + 1);
      assert.deepEqual(afterParent, [plan.name], `it was called ${names.join(", then ")}`);
    });
    await lab.check("sent its parent's live config, it stays who it is", async () => {
      await node.apply(parentConfig);
      await untilShown(node, plan.member);
    });
    await lab.check("sent its own config after that, it stays who it is", async () => {
      await sendWhole(node, workerConfig(lab), "own");
      await untilShown(node, plan.member);
    });
  },
};

/**
 * Talos can fail to drop a partition that it has wiped, with or without the agent: its own probe opens the partition
 * before it asks for the disk's lock. Talos has killed every other process by then, and it reboots all the same.
 */
const RACE_IN_TALOS = /failed to write GPT table: failed to delete partition \d+: device or resource busy/;

/** A mount that the agent kept alive would end in the same error, so the kernel's log has to rule that out. */
function assertAllUnmounted(log: string): void {
  const volumes = (verb: string) => (log.match(new RegExp(`(?<=XFS \\()\\w+(?=\\): ${verb} )`, "g")) ?? []).sort();
  assert.ok(volumes("Mounting").length > 0, "the console shows no mount");
  assert.deepEqual(volumes("Unmounting"), volumes("Mounting"), "a volume stayed mounted");
}

/** A reset of STATE and EPHEMERAL keeps META, and so the network. */
export const reset: Life = {
  name: "reset",
  platforms: ["metal"],
  needs: ["kubernetes", "vm"],
  async run(lab) {
    const plan = planOf(1);
    const node = lab.newNode(plan.address, { nics: plan.nics, disc: discOf(plan) });
    await joinAsWorker(lab, node, plan);
    await node.machine.ejectDisc();
    for (let round = 1; round <= lab.options.rounds; round++) {
      await lab.step("a reset wipes STATE and EPHEMERAL", async () => {
        await node.talosctl("reset --graceful=false --reboot --wait=false --system-labels-to-wipe STATE,EPHEMERAL");
        await node.untilOff("reboot").catch((error) => {
          if (!RACE_IN_TALOS.test(node.machine.console())) throw error;
        });
        assertAllUnmounted(node.machine.console().split(/task resetSystemDiskSpec.*starting/)[0] ?? "");
        node.hasConfig = false;
      });
      await lab.step("with the disc gone, it is at its address in maintenance mode, and joins as before", async () => {
        await node.boot();
        await untilShown(node, { ...plan.network, name: plan.name });
        await node.apply(lab.cluster.config("worker"));
        await node.untilUp();
        await untilWritten(node);
        await untilShown(node, plan.member);
      });
    }
  },
};
