import { soonest } from "../../model/back-off.ts";
import { describeRefusal } from "../../model/result.ts";
import { keepIfSame, same } from "../../model/same.ts";
import { isPhysical } from "../../model/snapshot.ts";
import { hasMainDocument } from "../ledger/ownership.ts";
import { NO_LIVE_NETWORK } from "../machine.ts";
import type { PlanInput } from "../plan-node.ts";
import { FORBIDDEN } from "../reasons.ts";
import { checkActions } from "./check-actions.ts";
import { configStep } from "./config-step.ts";
import { otherHolders } from "./holders.ts";
import { withAsked } from "./kernel-step.ts";
import { whatIsLacking } from "./lacking.ts";
import { afterSnapshot, type Memory, SETTLE_MS } from "./memory.ts";
import { ledgerOf, liveNetworkOf, machineOf, planOf, recordSlotOf, sourcePolicyOf } from "./plan-input.ts";
import { withPushed } from "./pushed.ts";
import { recoverStep } from "./recover-step.ts";
import { metadataInUse } from "./source-policy.ts";
import { LACK_PATIENCE_MS, NIC_PATIENCE_MS, outcomeOf, statusOf } from "./status.ts";
import { type Decision, type Facts, type Inputs, type Verdict, waiting } from "./types.ts";
import { followFlag } from "./write-pace.ts";

/** A source that is slow, such as a seed on a network that is down, must not hold up a repair or a clone for longer. */
const SOURCE_PATIENCE_MS = 2000;

/**
 * The one decision of the configure flow: what each holder should do now, and what the status says. It is pure, and
 * deciding again on the result of its actions calls for none.
 */
export function decide(inputs: Inputs, previous: Memory, now: number): Decision {
  const { snapshot, config } = inputs.node;
  // What failed while Talos was going away is tried again as soon as it is back.
  const memory = snapshot ? afterSnapshot(previous, snapshot, now) : { ...previous, attempts: undefined };
  const sources = sourcePolicyOf(inputs, memory);
  if (snapshot === undefined) return { memory, actions: [], sources, outcome: inputs.outcome };

  const metadata = withPushed(metadataInUse(inputs.metadata, sources), inputs.pushed, sources, snapshot.links);
  const halted = (verdict: Verdict, retryAt?: number): Decision => ({
    // The user's next config may drop the ledger before there is a plan to remember. One that we do not write is stale.
    memory: {
      ...memory,
      record: memory.record ?? (inputs.node.settings.mode === "keep-config" ? undefined : ledgerOf(inputs)),
    },
    actions: [],
    sources,
    outcome: outcomeOf({ inputs, metadata }, verdict),
    retryAt,
  });
  if (!inputs.areLinksGuessed && !snapshot.links.some(isPhysical)) return halted(waiting("for a NIC"));
  if (config?.ok === false) return halted({ state: "refused", cause: describeRefusal(config.refusal) });
  const patientUntil = memory.startedAt + SOURCE_PATIENCE_MS;
  if (metadata === undefined && now < patientUntil) return halted(waiting("for the metadata sources"), patientUntil);

  const isChecked = same(inputs.concurrentWrites?.versions, memory.configSeen?.versions);
  const concurrentWrites = isChecked ? inputs.concurrentWrites : undefined;
  // A config that a write of ours replaced is the one to plan from, with its own settings.
  const lost = concurrentWrites?.pending === undefined ? concurrentWrites?.lost : undefined;
  const settings = lost?.settings ?? inputs.node.settings;
  const facts = { inputs, snapshot, metadata, concurrentWrites, settings, slot: recordSlotOf(snapshot), memory, now };
  const decision = decideOnNode(facts, lost?.config ?? config?.value);
  return { ...decision, sources: sourcePolicyOf(inputs, decision.memory) };
}

function decideOnNode(given: Facts, base: PlanInput["config"]): Omit<Decision, "sources"> {
  const { inputs, snapshot, settings, memory: seen, now } = given;

  // 1. What the node should have.
  const live = settings.pinNodeIp || settings.vipLabel ? liveNetworkOf(snapshot, settings, seen) : undefined;
  const planInput: PlanInput = {
    config: base,
    machine: machineOf(snapshot, inputs),
    settings,
    intent: given.metadata?.intent,
    remembered: seen.record,
    stored: given.slot.record,
    metaNetwork: snapshot.meta?.network,
    isNew: seen.isNew ?? false,
    hasJoined: seen.hasJoined ?? false,
    live: live && settings.pinNodeIp ? live : NO_LIVE_NETWORK,
  };
  const planned = planOf(planInput);
  const plan = planned.ok ? planned.value : undefined;
  const facts: Facts = {
    ...given,
    memory: {
      ...seen,
      // Our own write erases the sign of a clone.
      isNew: plan?.isClone && !seen.hasJoined ? true : seen.isNew,
      hadLedger: seen.hadLedger || (plan?.ownership.ledger !== undefined && !plan.isClone),
      holdsVip: live && settings.vipLabel && followFlag(seen.holdsVip ?? {}, live.hasVip, now),
    },
  };

  // 2. What each holder has to do for that.
  const config = base && hasMainDocument(base) ? configStep(facts, planned) : recoverStep(facts, planInput);
  const holders = plan && otherHolders({ ...facts, plan }, config);

  // 3. What of that may leave here.
  const proposed = [...(config.action ? [config.action] : []), ...(holders?.actions ?? [])];
  const isReporting = settings.mode === "report-only";
  // With a record from an earlier boot, the plan does not know that this boot's network came before the config.
  const evidence = isReporting && seen.isAheadOfConfig ? () => FORBIDDEN : plan?.evidence;
  const { actions, attempts, stopped, retryAt } = checkActions(proposed, evidence, facts.memory, now);

  // 4. What the kernel has of it, and what is left to the next decision.
  const isReleased = settings.mode === "release" && config.progress === "resting";
  // Under report-only, the node is owed only what an earlier mode has left whole in its config.
  const left = config.configPlan?.ok ? config.configPlan.value : undefined;
  const isOwed = isReporting ? left?.next === undefined && Boolean(left?.after?.edits.length) : !isReleased;
  const lacks = plan && holders?.mayAct && isOwed ? whatIsLacking(plan, snapshot) : [];
  // What is remembered outranks META, so it waits for that if it knows no network, or the config has only just come.
  const mayKnowTooLittle = plan?.record?.wanted.links.length === 0 || (plan?.config && seen.isNew === undefined);
  const isPremature = snapshot.meta === undefined && !plan?.recalled && mayKnowTooLittle;
  const record = !holders?.mayAct || stopped || isPremature ? undefined : isReporting ? plan?.recalled : plan?.record;
  const asked = actions.flatMap((action) => (action.type === "kernel" ? action.add : []));
  const memory: Memory = {
    ...facts.memory,
    record: keepIfSame(seen.record, record ?? seen.record),
    ...holders?.memory,
    ...(asked.length > 0 && { kernel: withAsked(holders?.memory.kernel ?? [], asked) }),
    attempts,
    isRecovered: seen.isRecovered || actions.some((action) => action.type === "config" && action.purpose === "recover"),
    lackingSince: lacks.length > 0 ? (seen.lackingSince ?? now) : undefined,
  };

  const deadlines = [
    memory.holdsVip?.pending?.at,
    memory.lackingSince === undefined ? undefined : memory.lackingSince + LACK_PATIENCE_MS,
    plan?.mismatch && memory.startedAt + NIC_PATIENCE_MS,
    memory.isNew === undefined && memory.configSeen ? memory.configSeen.at + SETTLE_MS : undefined,
  ];
  return {
    memory,
    actions,
    outcome: statusOf({ ...facts, memory }, { planned, config, holders, stopped, lacks }),
    retryAt: soonest(...[retryAt, config.retryAt, holders?.retryAt, ...deadlines].filter((time) => (time ?? 0) > now)),
    plan: planned,
    configPlan: config.configPlan,
  };
}
