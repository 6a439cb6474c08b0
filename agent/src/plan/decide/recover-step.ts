import { isPushed } from "../../model/metadata.ts";
import { describeRefusal } from "../../model/result.ts";
import { planConfig } from "../plan-config.ts";
import type { PlanInput } from "../plan-node.ts";
import { type ConfigStep, hashOf, refused } from "./config-step.ts";
import { refusalOf } from "./memory.ts";
import { planOf } from "./plan-input.ts";
import { type Facts, waiting } from "./types.ts";

/** Gives a node in maintenance mode the config from its user data, with its name and network in it from the start. */
export function recoverStep({ inputs, snapshot, settings, memory }: Facts, planInput: PlanInput): ConfigStep {
  const buried = (isPushed(planInput.intent?.source.kind) ? inputs.pushedConfig : undefined) ?? inputs.buriedConfig;
  // A partial config is the user's own start on this node, and would be replaced.
  const mayRecover =
    settings.mode === "apply" && settings.recoverConfig && snapshot.stage === "maintenance" && !snapshot.config.active;
  if (!mayRecover || buried === undefined || planInput.intent === undefined) return { progress: "resting" };
  if (!buried.ok) return refused(describeRefusal(buried.refusal));
  const config = buried.value;
  if (config === undefined) return { progress: "resting" };

  const plan = planOf({ ...planInput, config });
  if (plan.ok && plan.value.mismatch) return { progress: "resting" };
  const planned = plan.ok ? planConfig(plan.value, { settings, isNew: true }) : plan;
  if (!planned.ok) return refused(describeRefusal(planned.refusal));
  const next = planned.value.next ?? config;
  const hash = hashOf(next, inputs.sha256);
  const refusal = refusalOf(memory, hash);
  if (refusal) return refused(`the config in the user data: ${refusal.cause}`, refusal.until);
  return {
    progress: "busy",
    verdict: waiting("for Talos to load the config from the user data"),
    // From Talos 1.13 the call would also replace a first config that the user has just applied: hence `over`.
    action: { type: "config", purpose: "recover", id: hash, text: next.text, hash, over: {}, loses: [] },
  };
}
