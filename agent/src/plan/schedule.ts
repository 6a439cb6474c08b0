import type { Result } from "../model/result.ts";
import { isNothing } from "../model/wanted.ts";
import { itemsIn } from "./changes/difference.ts";
import type { NodePlan } from "./desired/types.ts";
import type { ConfigStep } from "./holders/config.ts";
import { configStep } from "./holders/config.ts";
import { firstConfigStep } from "./holders/first-config.ts";
import type { KernelStep } from "./holders/kernel.ts";
import { kernelStep } from "./holders/kernel.ts";
import { metaNetworkStep } from "./holders/meta-network.ts";
import { notesStep, recordStep } from "./holders/record.ts";
import type { Step, StepInput } from "./holders/step.ts";
import type { Item } from "./items.ts";
import type { Memory } from "./memory.ts";
import type { Facts } from "./observe/facts.ts";
import { isAboutToForget } from "./observe/timing.ts";
import { isOurMetaNetwork } from "./render/meta-network.ts";
import { lastFailureOf } from "./retries.ts";
import type { Role, Roles } from "./roles.ts";

// The order among the holders. Each rule is one function below.

/** What each holder does in this decision. */
export interface Steps {
  readonly config: ConfigStep;
  readonly network: Step;
  readonly kernel: KernelStep;
  readonly record: Step;
}

export function scheduleSteps(facts: Facts, roles: Roles, planned: Result<NodePlan>): Steps {
  const step = facts.hasConfig ? configStep(facts, roles.config, planned) : firstConfigStep(facts, roles.config);
  const config: ConfigStep = lastFailureOf(facts.memory, step.action) ? { ...step, progress: "failing" } : step;
  if (!planned.ok) return { config, network: {}, kernel: {}, record: notesStep(facts, roles.record) };

  const input = { ...facts, plan: planned.value };
  const next = onceDecided(afterHandOver(afterFirstWrite(roles, facts, config), facts, config), facts);
  const writesConfig = facts.hasConfig && roles.config !== "freeze";
  const inOrder = <Held extends Step>(held: Held) => (writesConfig ? afterConfig(held, input, config) : held);
  const network = inOrder(metaNetworkStep(input, next.network, config.progress));
  const kernel = inOrder(kernelStep(input, next.kernel, config.progress));
  const role = recordLast(next.record, input, network);
  const record = role === "freeze" ? notesStep(facts, roles.record) : recordStep(input, role);
  return { config, network, kernel, record };
}

/** META stays as it is while it is open whether the node is a member, or adopted and with which leases. */
function onceDecided(roles: Roles, facts: Facts): Roles {
  if (!isUndecided(facts)) return roles;
  // A release would take from the kernel what a member has to keep.
  return { ...roles, network: "freeze", record: "freeze", kernel: isAboutToForget(facts) ? "freeze" : roles.kernel };
}

/**
 * The first write of the config gives the node everything at once, so the other holders wait for it. On a clone they
 * do not wait: that write erases the parent's UUID, which may be the only sign that their contents are the parent's.
 */
function afterFirstWrite(roles: Roles, { memory, slot, identity }: Facts, config: ConfigStep): Roles {
  const isKnown = memory.hadLedger || (slot.record && !isNothing(slot.record.wanted)) || identity.parent;
  if (config.progress !== "due" || isKnown || roles.record !== "maintain") return roles;
  return { ...roles, network: "freeze", record: "freeze", kernel: memory.kernel?.length ? roles.kernel : "freeze" };
}

/** An item may be on its way into the config. A holder that has it now lets go only once that write is through. */
function afterConfig<Held extends Step>(step: Held, { plan }: StepInput, config: ConfigStep): Held {
  const next = config.configPlan?.ok ? config.configPlan.value.next : undefined;
  const mayBeComing = (lost: Item) => next === undefined || itemsIn(next, plan.machine).stated.has(lost);
  const waits = config.progress === "due" && step.action?.loses.some(mayBeComing);
  return waits ? { ...step, action: undefined, leftOver: undefined } : step;
}

/** In a release, META keeps what it has until the config is known to hold what the node needs. */
function afterHandOver(roles: Roles, facts: Facts, config: ConfigStep): Roles {
  if (roles.config !== "hand-over" || isConfigFinal(facts, config)) return roles;
  return { ...roles, network: "freeze", record: "freeze" };
}

function isConfigFinal({ hasConfig, concurrentWrites }: Facts, config: ConfigStep): boolean {
  return !hasConfig || (config.progress === "resting" && !concurrentWrites?.pending);
}

/** False while the record in memory has to stay as it is, as the holders still have what it lists. */
export function mayFollowPlan(facts: Facts, steps: Steps): boolean {
  if (facts.aim.isDryRun || facts.phase === "restoring" || isUndecided(facts)) return false;
  // Until a release is through, the kubelet may still start on the network that it is about to take.
  return !isAboutToForget(facts) || isConfigFinal(facts, steps.config);
}

/** The record says why the other holders may remove an item, so it changes after them. */
function recordLast(role: Role, input: StepInput, network: Step): Role {
  const { snapshot, memory } = input;
  return (isOurMetaNetwork(snapshot.meta?.network) ? network.action : isUnderWay(network, memory)) ? "freeze" : role;
}

function isUndecided(facts: Facts): boolean {
  const { standing, member } = facts.identity.record;
  const isOpen = standing === "unconfirmed" || member?.isAdopted === true || isAboutToForget(facts);
  return facts.hasConfig && facts.isSettling && isOpen;
}

/** Why a holder cannot do its part, or why its last attempt failed. */
export function troubleOf({ action, obstacle }: Step, memory: Memory): string | undefined {
  return obstacle ?? lastFailureOf(memory, action);
}

export function isUnderWay(step: Step, memory: Memory): boolean {
  return step.action !== undefined && troubleOf(step, memory) === undefined;
}
