import { soonest } from "../model/back-off.ts";
import type { ConfigureOutcome } from "../model/outcome.ts";
import type { Result } from "../model/result.ts";
import { describeRefusal } from "../model/result.ts";
import { keepIfSame } from "../model/same.ts";
import { isPhysical } from "../model/snapshot.ts";
import type { Action } from "./actions.ts";
import { type AuditedAction, audited } from "./changes/audit.ts";
import { type Preview, previewOf } from "./changes/preview.ts";
import { desiredFor } from "./desired/desired.ts";
import type { NodePlan } from "./desired/types.ts";
import { guard } from "./guard.ts";
import { wasWritten } from "./holders/kernel.ts";
import { withAsked } from "./holders/kernel-entries.ts";
import { notesStep } from "./holders/record.ts";
import type { StepInput } from "./holders/step.ts";
import type { Inputs } from "./inputs.ts";
import type { Memory } from "./memory.ts";
import { afterSnapshot } from "./observe/boot.ts";
import type { Facts } from "./observe/facts.ts";
import { observe } from "./observe/observe.ts";
import type { SourcePolicy } from "./observe/source-policy.ts";
import { sourcePolicyOf } from "./observe/source-policy.ts";
import type { ConfigPlan } from "./plan-config.ts";
import { FORBIDDEN } from "./reasons.ts";
import { dueActions } from "./retries.ts";
import { rolesOf } from "./roles.ts";
import type { Steps } from "./schedule.ts";
import { mayFollowPlan, scheduleSteps } from "./schedule.ts";
import { whatIsMissing } from "./status/missing.ts";
import { outcomeOf, statusChangesAt, statusOf } from "./status/status.ts";
import { waiting } from "./status/verdict.ts";

/** A source that is slow, such as a seed on a network that is down, must not hold up a repair or a clone for longer. */
const SOURCE_PATIENCE_MS = 2000;

export interface Decision {
  readonly memory: Memory;
  readonly actions: readonly AuditedAction[];
  readonly outcome: ConfigureOutcome;
  readonly sources: SourcePolicy;
  /** When to decide again, if nothing else changes. */
  readonly retryAt?: number;
  /** What the actions follow from, for the `plan` command to show. */
  readonly plan?: Result<NodePlan>;
  readonly configPlan?: Result<ConfigPlan>;
  /** What the plan would do to the node. Undefined while there is no plan, or none for the config yet. */
  readonly preview?: () => Preview;
}

/**
 * The one decision of the configure flow: what each holder should do now, and what the status says. It is pure, and
 * deciding again on the result of its actions calls for none.
 */
export function decide(inputs: Inputs, previous: Memory, now: number): Decision {
  const { snapshot, config } = inputs.node;
  // What failed while Talos was going away is tried again as soon as it is back.
  const seen = snapshot
    ? afterSnapshot(previous, snapshot, now, inputs.concurrentWrites)
    : { ...previous, attempts: undefined };
  const halted = (memory: Memory, outcome: ConfigureOutcome, retryAt?: number): Decision => {
    return { memory, actions: [], sources: sourcePolicyOf(inputs.node, memory), outcome, retryAt };
  };
  if (snapshot === undefined) return halted(seen, inputs.outcome);
  if (!inputs.areLinksGuessed && !snapshot.links.some(isPhysical))
    return halted(seen, outcomeOf({ inputs, metadata: inputs.metadata }, waiting("for a NIC")));

  const facts = observe(inputs, snapshot, seen, now);
  if (config?.ok === false)
    return halted(facts.memory, outcomeOf(facts, { state: "refused", cause: describeRefusal(config.refusal) }));
  const patientUntil = seen.startedAt + SOURCE_PATIENCE_MS;
  if (facts.metadata === undefined && now < patientUntil)
    return halted(facts.memory, outcomeOf(facts, waiting("for the metadata sources")), patientUntil);
  const decision = decideOn(facts);
  return { ...decision, sources: sourcePolicyOf(inputs.node, decision.memory) };
}

function decideOn(facts: Facts): Omit<Decision, "sources"> {
  const { snapshot, settings, phase, now } = facts;
  const planned = desiredFor(facts);
  const plan = planned.ok ? planned.value : undefined;
  const roles = rolesOf(settings.mode, snapshot.platform, phase);
  const steps = scheduleSteps(facts, roles, planned);
  const all = [steps.config, steps.kernel, steps.network, steps.record];
  // The only action under report-only is to undo what we set up before the config that sets this mode had loaded.
  const reasonFor = facts.aim.isDryRun && facts.memory.isAheadOfConfig ? () => FORBIDDEN : plan?.reasonFor;
  const proposed = all.flatMap(({ action }) => action ?? []);
  const { actions: allowed, stopped } = guard(proposed, reasonFor);
  const notes = stopped ? notesStep(facts, roles.record).action : undefined;
  const { actions, attempts, retryAt } = dueActions(
    [...allowed, ...(notes ? [{ ...notes, removals: [] }] : [])],
    facts.memory,
    now,
  );

  const missing = plan ? whatIsMissing({ ...facts, plan }, steps) : [];
  const memory: Memory = {
    ...facts.memory,
    ...(plan && phase !== "loading" && afterSteps({ ...facts, plan }, steps, actions, stopped)),
    attempts,
    ...(actions.some((sent) => sent.type === "config" && sent.purpose === "recover") && {
      isRecovered: true,
      hasDroppedDocuments: facts.inputs.offeredConfigs?.some(({ dropsDocuments }) => dropsDocuments),
    }),
    missingSince: missing.length > 0 ? (facts.memory.missingSince ?? now) : undefined,
  };
  const times = [retryAt, ...all.map((step) => step.retryAt), ...facts.changesAt, ...statusChangesAt(memory, plan)];
  const configPlan = steps.config.configPlan?.ok ? steps.config.configPlan.value : undefined;
  const needsConfigPlan = facts.hasConfig && facts.aim.ownsEntries;
  const preview = plan && (configPlan || !needsConfigPlan) ? () => previewOf(facts, plan, configPlan) : undefined;
  const wouldChange = facts.aim.isDryRun ? (preview?.().changes ?? facts.inputs.outcome.wouldChange) : [];
  return {
    memory,
    actions: actions.map((action) => audited(action, facts, plan, configPlan?.next)),
    outcome: { ...statusOf({ ...facts, memory }, { ...steps, planned, stopped, missing }), wouldChange },
    preview,
    retryAt: soonest(...times.filter((time) => (time ?? 0) > now)),
    plan: planned,
    configPlan: steps.config.configPlan,
  };
}

/** What the next decision has to know of the holders. */
function afterSteps(input: StepInput, steps: Steps, actions: readonly Action[], stopped?: string): Partial<Memory> {
  const { plan, memory, hasConfig, aim } = input;
  const { kernel } = steps;
  const asked = actions.flatMap((action) => (action.type === "kernel" ? action.add : []));
  const entries = withAsked(kernel.entries ?? memory.kernel ?? [], asked);
  // Remembered under report-only too, so that the status does not expect the old node IP after the user renumbers.
  const { isYielding } = plan.record;
  const followsPlan = stopped === undefined && mayFollowPlan(input, steps);
  return {
    kernel: entries.length > 0 ? entries : undefined,
    wasWritten: wasWritten(input),
    isAheadOfConfig: hasConfig ? memory.isAheadOfConfig && aim.isDryRun && kernel.action !== undefined : !aim.isDryRun,
    record: keepIfSame(memory.record, followsPlan ? plan.record : memory.record && { ...memory.record, isYielding }),
  };
}
