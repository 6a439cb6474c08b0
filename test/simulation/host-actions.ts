import { SILENCES } from "./metadata.ts";
import type { World } from "./world.ts";

// What the hypervisor's owner does to the metadata and to the machine. Each action may return a word for the trace.

/** Most changes count only at the next boot, so one often follows. */
function thenMaybeReboot(world: World, word: string): string {
  world.offerMetadata();
  if (world.random.chance(35)) return word;
  world.reboot();
  return `${word}, and a reboot`;
}

function silence(world: World): string {
  const { machine, random } = world;
  machine.form = random.chance(35) ? "absent" : random.pick([...SILENCES, "no name"] as const);
  return thenMaybeReboot(world, machine.form);
}

function restoreMetadata(world: World): string {
  world.machine.form = "whole";
  return thenMaybeReboot(world, "whole");
}

function changeMetadata(world: World): string {
  const { machine, random } = world;
  machine.revise(random.pick(["host", "subnet"] as const));
  machine.form = "whole";
  world.writeBudget += 1;
  return thenMaybeReboot(world, `[${machine.edition.addresses}]`);
}

/** Changes the machine while it is off. Its metadata is then there or gone. */
function whileOff(world: World, change: () => void): string {
  const { machine, random } = world;
  world.reboot();
  change();
  machine.form = random.chance(50) ? "whole" : "absent";
  world.offerMetadata();
  world.kubelet.excuse();
  return `${machine.form} [${machine.edition.addresses}] [${machine.macs}]`;
}

function becomeAnother(world: World): void {
  world.reasons.cloned();
  world.removals.held.clear();
}

function restore(world: World): string {
  return whileOff(world, () => {
    world.machine.changeUuid();
    world.changedParts.add("uuid");
    mayLookLikeClone(world);
  });
}

function replaceNic(world: World): string {
  const { machine, random, removals } = world;
  return whileOff(world, () => {
    machine.changeMacs(1);
    world.changedParts.add("nic");
    mayLookLikeClone(world);
    // Metadata that goes by the NICs' names fits the new one as it is.
    if (random.chance(50) || machine.isByName) machine.revise();
    removals.firstNicReplaced();
    // The agent has never written for the new NIC.
    world.reasons.startOver();
  });
}

/** A new UUID with none of the recorded MACs is a clone, in whichever order the two came about. */
function mayLookLikeClone(world: World): void {
  if (world.changedParts.size < 2 || world.machine.macs.length > 1) return;
  becomeAnother(world);
  world.machine.revise("host", "machine");
  world.mayKeepOld = true;
}

function clone(world: World): string {
  const { machine, random } = world;
  const keepsMacs = random.chance(20) && machine.edition.items.some(({ kind }) => kind === "name");
  return whileOff(world, () => {
    machine.changeUuid();
    if (!keepsMacs) machine.changeMacs(machine.macs.length);
    // With its parent's MACs, only its metadata tells a clone from a restore.
    world.mayKeepOld ||= keepsMacs;
    becomeAnother(world);
    machine.revise("host", "machine");
  });
}

export const METADATA_CHANGES = { silence, restoreMetadata, changeMetadata };
export const MACHINE_CHANGES = { restore, clone, replaceNic };
