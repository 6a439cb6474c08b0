import { describeRefusal, type Result } from "../../model/result.ts";
import { same } from "../../model/same.ts";
import type { Settings } from "../../model/settings.ts";
import type { ConfigState, Stage } from "../../model/snapshot.ts";
import { type MachineConfig, readConfig } from "../../plan/config/config-text.ts";
import { isSameMachine } from "../../plan/ledger/ledger.ts";
import { type Plan, type PlanInput, planConfig } from "../../plan/plan-config.ts";
import { planRelease } from "../../plan/plan-release.ts";
import { settingsUnder } from "../observe-node.ts";
import type { Verdict } from "../outcome.ts";
import { checkOthers, type Others, writeOver } from "./config-writer.ts";
import { type ConfigureContext, REFUSAL_RETRY_MS, type Situation, unlessRefused } from "./configure-context.ts";
import { pauseBeforeWrite, recent } from "./write-pace.ts";

const WRITABLE_STAGES: readonly Stage[] = ["booting", "installing", "running"];
/** Talos activates a new config a moment before it saves it, and only the saving tells a new node from an old one. */
const SETTLE_MS = 500;
/** Lets a tool that applies several times in a row finish before its config is repaired. */
const REPAIR_QUIET_MS = 200;
const FIGHT_REPAIRS = 3;
const DONE = { repairs: "config repaired", changes: "config updated" };
const OVERWRITTEN = "a config change made just as the agent wrote was overwritten, and is not back: apply it again";

/** The step for a node that has a whole config. It returns undefined after a write, whose event wakes the next pass. */
export function nodeConfigurer(context: ConfigureContext) {
  const { memory, clock, signal } = context;
  let seen: { readonly state: ConfigState; readonly at: number } | undefined;
  let checked: { readonly state: ConfigState; readonly others: Others } | undefined;
  /** The state that our last write replaced. The addresses that a write causes can arrive before the write itself. */
  let replaced: ConfigState | undefined;
  let planned: { readonly input: PlanInput; readonly plan: Result<Plan> } | undefined;

  /** Most wake-ups come from pods' links and routes, and change nothing that the plan depends on. */
  const planFor = (input: PlanInput): Result<Plan> => {
    if (planned?.input.config !== input.config || !same({ ...planned.input, config: 0 }, { ...input, config: 0 })) {
      planned = { input, plan: input.settings.mode === "release" ? planRelease(input) : planConfig(input) };
    }
    return planned.plan;
  };

  return async (situation: Situation, active: MachineConfig): Promise<Verdict | undefined> => {
    const { config: state, stage } = situation.snapshot;
    if (seen?.state !== state) seen = { state, at: clock.now() };
    const quietMs = clock.now() - seen.at;
    const isSettled = quietMs >= SETTLE_MS || memory.facts.hasJoined;
    if (memory.facts.isNew === undefined && isSettled) memory.update({ isNew: false });
    const settleMs = memory.facts.isNew === undefined ? SETTLE_MS - quietMs : undefined;

    const others = checked?.state === state ? checked.others : await checkOthers(context, state, signal);
    if (others === undefined) return undefined;
    checked = { state, others };
    const { pending } = others;
    // Any apply looks like a staged change between its save and its activation.
    if (pending !== undefined && quietMs < SETTLE_MS) return undefined;
    const lostText = pending === undefined ? others.lost : undefined;
    const lost = lostText === undefined ? undefined : readConfig(lostText, active);
    const base = lost?.ok ? lost.value : active;
    const settings = lost ? settingsUnder(base, context.environment).settings : situation.settings;
    const plan = planFor({
      config: base,
      machine: situation.machine,
      settings,
      intent: situation.intent,
      nameOnly: situation.nameOnly,
      remembered: memory.facts.ledger,
      isNew: memory.facts.isNew ?? false,
      hasJoined: memory.facts.hasJoined ?? false,
      addresses: settings.pinNodeIp || settings.mode === "release" ? situation.addresses : [],
      holdsVip: situation.holdsVip,
    });
    if (plan.ok && pending === undefined) remember(context, plan.value, situation, settings);
    const ownText = plan.ok && settings.mode !== "report-only" ? plan.value.next?.text : undefined;
    // Another writer's lost config goes back even when we have nothing to add to it.
    const text = ownText ?? lostText;
    const isBlocked = others.lost !== undefined && (pending !== undefined || !WRITABLE_STAGES.includes(stage));
    const warnings = [
      ...(plan.ok ? plan.value.warnings : []),
      ...standingWarnings(context),
      ...(isBlocked ? [OVERWRITTEN] : []),
    ];
    const waiting = (cause: string, retryMs?: number): Verdict => ({
      state: "waiting",
      cause,
      warnings,
      retryMs,
      unsettled: true,
    });

    // The plan's warnings may not hold once the node is known to be new.
    const settling = { ...waiting("for the config to settle", settleMs), warnings: [] };

    if (text === undefined) {
      if (!plan.ok) return { state: "refused", cause: describeRefusal(plan.refusal), warnings, retryMs: settleMs };
      // Whether the name is applied is still open.
      if (settleMs !== undefined && plan.value.before === undefined && situation.intent) return settling;
      return { ...restingState(plan.value, settings, situation), warnings, retryMs: settleMs };
    }
    if (settleMs !== undefined) return settling;
    if (pending !== undefined) return waiting(`${pending}; the agent writes nothing until it is over`);
    if (!WRITABLE_STAGES.includes(stage)) return waiting(`the config is not changed in the stage ${stage}`);

    const lane = plan.ok && plan.value.isRepair ? "repairs" : "changes";
    // A replaced state is no cause to wait: `writeOver` finds that Talos has moved on.
    if (lostText === undefined && state !== replaced) {
      const pauseMs = pauseBeforeWrite(memory.facts[lane], clock.now());
      if (pauseMs > 0) return waiting("pausing before the next write, after several in a short time", pauseMs);
      if (lane === "repairs" && quietMs < REPAIR_QUIET_MS)
        return waiting("to restore entries that the config has lost", REPAIR_QUIET_MS - quietMs);
    }
    const write = (sent: string) =>
      unlessRefused(context, sent, async () => {
        if (!(await writeOver(context, state, sent, signal))) return;
        replaced = state;
        memory.update({ [lane]: [...recent(memory.facts[lane], clock.now()), clock.now()] });
        // The user may replace the config before our own write has come back to us through the watch.
        if (plan.ok && sent === ownText) memory.update({ ledger: plan.value.after });
        context.log.info(lostText !== undefined ? "merged a concurrent config change back" : DONE[lane]);
      });
    const refusal = await write(text);
    // The fault may lie in our entries, which must not keep the other writer's config out.
    if (refusal === undefined || (lostText !== undefined && (await write(lostText)) === undefined)) return undefined;
    if (lostText !== undefined) warnings.push(OVERWRITTEN);
    return { state: "refused", cause: refusal, warnings, retryMs: REFUSAL_RETRY_MS };
  };
}

/** Notes a clone, whose sign our own write erases, and forgets a ledger that has been released. */
function remember({ memory }: ConfigureContext, plan: Plan, { machine }: Situation, settings: Settings): void {
  const { before } = plan;
  if (before !== undefined && !isSameMachine(before.uuid, machine.uuid)) {
    if (!memory.facts.hasJoined) memory.update({ isNew: true });
  } else if (before === undefined && settings.mode === "release" && plan.next === undefined) {
    memory.update({ ledger: undefined });
  }
}

function standingWarnings({ memory, clock }: ConfigureContext): string[] {
  const isFight = recent(memory.facts.repairs, clock.now()).length >= FIGHT_REPAIRS;
  const fight =
    "something keeps removing the agent's entries from the config; repairs are slowing down (see GUEST_AGENT_MODE)";
  return [...(memory.facts.displaced ?? []), ...(isFight ? [fight] : [])];
}

function restingState(plan: Plan, { mode }: Settings, { intent }: Situation): Pick<Verdict, "state" | "cause"> {
  if (mode === "release")
    return { state: "nothing-to-do", cause: "released: the agent owns nothing in the config and only reports" };
  if (plan.next !== undefined) return { state: "nothing-to-do", cause: "report-only: the config is not changed" };
  if (plan.leftOut.length > 0) return { state: "degraded", cause: plan.leftOut.join(". ") };
  if ((plan.after?.edits.length ?? 0) === 0) {
    return { state: "nothing-to-do", cause: intent ? "the metadata adds nothing to the config" : "no metadata found" };
  }
  return {
    state: "applied",
    cause: intent ? "the config holds the metadata" : "no metadata found; what was applied stays",
  };
}
