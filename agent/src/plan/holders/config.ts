import { memoize } from "../../model/memoize.ts";
import { notice, notices } from "../../model/notices.ts";
import { describeRefusal, type Result } from "../../model/result.ts";
import type { Snapshot, Stage } from "../../model/snapshot.ts";
import type { Action } from "../actions.ts";
import { itemsLost } from "../changes/difference.ts";
import type { MachineConfig } from "../config/config-text.ts";
import type { NodePlan } from "../desired/types.ts";
import { type Item, kindOfItem } from "../items.ts";
import type { Machine } from "../machine.ts";
import type { RefusedValue } from "../memory.ts";
import { lacksNodeIp } from "../network/node-ip.ts";
import { SETTLE_MS } from "../observe/boot.ts";
import type { Facts } from "../observe/facts.ts";
import { isAboutToForget } from "../observe/timing.ts";
import { FREE_WRITES, nextWriteAt, recent } from "../pacing.ts";
import { type ConfigOptions, type ConfigPlan, planConfig } from "../plan-config.ts";
import { lastFailureOf, refusalOf, urgentRefusalOf } from "../retries.ts";
import type { Roles } from "../roles.ts";
import type { Verdict } from "../status/verdict.ts";
import { waiting } from "../status/verdict.ts";
import type { Step } from "./step.ts";

const WRITABLE_STAGES: readonly Stage[] = ["booting", "installing", "running"];
/** Lets a tool that applies several times in a row finish before its config is repaired. */
const REPAIR_QUIET_MS = 200;
/** The longest pause before a repair that gives a member its name or node IP back. */
const URGENT_PAUSE_MS = 800;
const ERASED = "a staged config change was erased by a write of the agent's, and is not back: stage it again";
const LOST_BEFORE_BOOT =
  "a config change made just before the last reboot may have been overwritten by the agent: check that it is in force";
const OVERWRITTEN = "a config change made just as the agent wrote was overwritten, and is not back: apply it again";
const FIGHT =
  "something keeps removing the agent's entries from the config; repairs are slowing down (see GUEST_AGENT_MODE)";

/**
 * - `resting`: the config needs no write.
 * - `due`: a write or its check is on its way.
 * - `failing`: the same, but the last attempt failed.
 * - `blocked`: a write is needed and cannot be made now.
 */
export type ConfigProgress = "resting" | "due" | "failing" | "blocked";

export interface ConfigStep extends Step {
  readonly progress: ConfigProgress;
  /** What the write is waiting for, or why it is refused. */
  readonly verdict?: Verdict;
  readonly configPlan?: Result<ConfigPlan>;
}

type Write = Pick<Extract<Action, { type: "config" }>, "text" | "hash" | "loses" | "warning">;

const configPlanOf = memoize(planConfig);
/** The hash of a large config takes milliseconds, and most decisions come from pods' links. */
export const hashOf = memoize((config: { readonly text: string }, sha256: Machine["sha256"]) => sha256(config.text));

export function refused(cause: string, retryAt?: number): ConfigStep {
  return { progress: "blocked", verdict: { state: "refused", cause }, retryAt };
}

/** The machine config as a holder, for a node that has a whole one. */
export function configStep(facts: Facts, role: Roles["config"], planned: Result<NodePlan>): ConfigStep {
  const { snapshot, settings, aim, memory, now, concurrentWrites } = facts;
  if (concurrentWrites === undefined) {
    const id = JSON.stringify(memory.configSeen?.versions);
    const asksOrigin = memory.configOrigin === undefined;
    return { progress: "due", action: { type: "review", id, state: snapshot.config, asksOrigin, loses: [] } };
  }
  const { pending, lost, erased } = concurrentWrites;
  const settledAt = (memory.configSeen?.at ?? now) + SETTLE_MS;
  // Any apply looks like a staged change between its save and its activation.
  if (pending !== undefined && now < settledAt) return { progress: "due", retryAt: settledAt };

  const plan = planned.ok ? planned.value : undefined;
  const options = { settings, holdsVip: memory.holdsVip?.value };
  const configPlan = !planned.ok ? planned : aim.ownsEntries ? configPlanOf(planned.value, options) : undefined;
  const change = configPlan?.ok ? configPlan.value : undefined;
  const next = role === "freeze" ? undefined : change?.next;

  const choose = (): ConfigStep => {
    // A staged change goes back first of all, in any stage: the reboot that it waits for may have begun.
    // Only a try comes before it, since staging would cancel the rollback.
    if (erased && !lost && pending === undefined)
      return nextWrite(facts, "restage", false, [() => unchanged(erased, facts)]);
    if (facts.isSettling && (next !== undefined || isAboutToForget(facts) || (plan?.intent && !plan.ownership.ledger)))
      return { progress: "due", verdict: waiting("for the config and the node's leases to settle") };
    if (next === undefined && (lost === undefined || pending !== undefined))
      return configPlan?.ok === false ? refused(describeRefusal(configPlan.refusal)) : { progress: "resting" };
    const isUrgent = plan !== undefined && next !== undefined && restoresIdentity(plan, snapshot);
    if (pending !== undefined && !(isUrgent && concurrentWrites.isStaged))
      return { progress: "blocked", verdict: waiting(`${pending}; the agent writes nothing until it is over`) };
    if (!WRITABLE_STAGES.includes(snapshot.stage))
      return { progress: "blocked", verdict: waiting(`the config is not changed in the stage ${snapshot.stage}`) };
    const isRepair = change?.before ? !change.isIntact : memory.hadLedger === true;
    const isMerge = lost !== undefined && pending === undefined;
    // An urgent repair beside a staged change builds on the running config, and so gives up an overwritten one.
    const warned = (write: Write | undefined) =>
      write && lost && !isMerge ? { ...write, warning: OVERWRITTEN } : write;
    // Talos may refuse a config because of what we add. Then we try it without the pin and the label, so that the
    // address still goes in. Last, we restore the other writer's config without any entries of ours.
    return nextWrite(facts, isMerge ? "merge" : isRepair ? "repair" : "change", isUrgent, [
      () => warned(plan && next && writeOf(plan, next, snapshot)),
      () => warned(plan && next && withoutExtras(plan, options, snapshot)),
      () => (isMerge ? unchanged(lost, facts) : undefined),
    ]);
  };

  const step = choose();
  const isStuck = step.progress !== "due" || lastFailureOf(memory, step.action) !== undefined;
  const warnings = [
    ...(change?.warnings ?? []),
    ...notices("config-overwritten", concurrentWrites.warnings),
    ...(recent(memory.repairs, now).length >= FREE_WRITES ? [notice("config-fight", FIGHT)] : []),
    ...(lost && step.progress !== "due" ? [notice("config-overwritten", OVERWRITTEN)] : []),
    ...(erased && isStuck ? [notice("config-overwritten", ERASED)] : []),
    ...(memory.hadLostChange ? [notice("config-overwritten", LOST_BEFORE_BOOT)] : []),
  ];
  return { ...step, configPlan, warnings };
}

/** True if the node is a member that lacks the name or a node IP which it joined with, and the plan has those. */
function restoresIdentity({ record: { member }, ours, machine, pins }: NodePlan, snapshot: Snapshot): boolean {
  if (member === undefined) return false;
  const lacksName =
    ours.hostname !== undefined && ours.hostname === member.hostname && machine.hostname !== ours.hostname;
  return lacksName || member.nodeIps.some((ip) => lacksNodeIp(ip, pins, snapshot));
}

/** The first of `candidates` that Talos has not refused, at the pace that recent writes allow. */
function nextWrite(
  { snapshot, memory, now }: Facts,
  purpose: "change" | "repair" | "merge" | "restage",
  isUrgent: boolean,
  candidates: readonly (() => Write | undefined)[],
): ConfigStep {
  let refusal: RefusedValue | undefined;
  for (const candidate of candidates) {
    const write = candidate();
    const known = write && (isUrgent ? urgentRefusalOf(memory, write.hash, now) : refusalOf(memory, write.hash));
    refusal ??= known;
    if (write === undefined || known) continue;
    const id = `${write.hash} ${JSON.stringify(memory.configSeen?.versions)}`;
    const action: Action = { type: "config", id, purpose, over: snapshot.config, ...write };
    // No pause applies to restoring another writer's config, or to retrying a write that has already waited for one.
    if (purpose === "merge" || purpose === "restage" || memory.attempts?.config?.id === id)
      return { progress: "due", action };
    const seenAt = memory.configSeen?.at ?? now;
    const pacedAt = nextWriteAt(purpose === "repair" ? memory.repairs : memory.changes, now);
    const writeAt = isUrgent ? Math.min(pacedAt, seenAt + URGENT_PAUSE_MS) : pacedAt;
    if (now < writeAt) {
      const verdict = waiting("pausing before the next write, after several in a short time");
      return { progress: "blocked", verdict, retryAt: writeAt };
    }
    const quietAt = seenAt + REPAIR_QUIET_MS;
    if (purpose === "repair" && now < quietAt)
      return { progress: "due", verdict: waiting("to restore entries that the config has lost"), retryAt: quietAt };
    return { progress: "due", action };
  }
  return refused(refusal?.cause ?? "", refusal?.until);
}

/** Another writer's config, byte for byte. */
function unchanged(config: { readonly text: string }, { inputs }: Facts): Write {
  return { text: config.text, hash: hashOf(config, inputs.sha256), loses: [] };
}

function writeOf(plan: NodePlan, next: MachineConfig, snapshot: Snapshot): Write {
  return { text: next.text, hash: hashOf(next, plan.machine.sha256), loses: itemsLost(plan, next, snapshot) };
}

/** The write without a new pin or label, if the plan has one and the rest of it needs a write too. */
function withoutExtras(plan: NodePlan, options: ConfigOptions, snapshot: Snapshot): Write | undefined {
  if ((plan.pins.length === 0 && !options.settings.vipLabel) || plan.ownership.ledger?.pins?.length) return undefined;
  const unpinned = { ...plan, ours: plan.unpinned, record: { ...plan.record, pins: undefined }, pins: [] };
  const planned = planConfig(unpinned, { ...options, holdsVip: undefined });
  const write = planned.ok && planned.value.next ? writeOf(plan, planned.value.next, snapshot) : undefined;
  // What waits for a pin may be in force already. Talos's refusal of that pin is no reason to take it away.
  // Nor may a NIC be given up without it, as Talos's default lease there could become the node IP.
  const mayGo = (lost: Item) =>
    plan.reasonFor(lost) !== undefined && (plan.record.addedClients === undefined || kindOfItem(lost) === "lease");
  return write?.loses.every(mayGo) ? write : undefined;
}
