import { ipOf } from "../../model/address.ts";
import type { DeliveryOutcome } from "../../model/delivery.ts";
import { staticAddresses } from "../../model/link-graph.ts";
import { listSome } from "../../model/quote.ts";
import { describeRefusal } from "../../model/result.ts";
import { same } from "../../model/same.ts";
import type { PushedMetadata } from "./pushed.ts";
import type { Findings } from "./status.ts";
import type { Facts } from "./types.ts";

type Progress = Omit<DeliveryOutcome, "id">;

/** How far the node has come with what the host pushed. Undefined if it has pushed nothing. */
export function deliveryOf(facts: Facts, findings: Findings): DeliveryOutcome | undefined {
  const { pushed } = facts.inputs;
  return pushed && { id: pushed.id, ...(failureOf(pushed, facts, findings) ?? progressOf(facts, findings)) };
}

function failureOf(pushed: PushedMetadata, { settings, metadata }: Facts, findings: Findings): Progress | undefined {
  if (settings.mode === "report-only" || settings.mode === "release") {
    return { state: "switched-off", cause: `GUEST_AGENT_MODE is ${settings.mode}` };
  }
  if (settings.sources?.includes(pushed.kind) === false) {
    return { state: "switched-off", cause: `GUEST_AGENT_SOURCES leaves out ${pushed.kind}` };
  }
  if (pushed.intent === undefined)
    return { state: "invalid", cause: pushed.refusal && describeRefusal(pushed.refusal) };
  const { planned, config, stopped } = findings;
  const inUse = metadata?.intent?.source;
  const refusal = planned.ok ? planned.value.mismatch : planned.refusal;
  const cause =
    inUse?.kind === pushed.kind
      ? (stopped ?? (config.verdict?.state === "refused" ? config.verdict.cause : refusal && describeRefusal(refusal)))
      : `${inUse?.origin} gives the network, and comes first: remove it, or see GUEST_AGENT_SOURCES`;
  return cause === undefined ? undefined : { state: "not-applied", cause };
}

function progressOf({ snapshot, settings, slot }: Facts, { planned, config, holders, lacks }: Findings): Progress {
  const pending = (cause: string | undefined): Progress => ({ state: "pending", cause });
  if (!planned.ok || !holders?.mayAct || config.progress !== "resting") return pending(config.verdict?.cause);
  const plan = planned.value;
  if (lacks.length > 0) {
    const why = lacks.find((lack) => lack.why)?.why ?? holders.obstacle;
    return pending(`the node lacks ${listSome(lacks.map(({ what }) => what))}${why ? `: ${why}` : ""}`);
  }
  // What the planner left to the user is no lack of ours, but the host has asked for it.
  const present = new Set(snapshot.addresses.map(({ address }) => ipOf(address)));
  const missing = staticAddresses(plan.intent?.network?.links ?? []).filter((ip) => !present.has(ip));
  if (missing.length > 0) {
    return { state: "not-applied", cause: `the machine config has the say over the NIC for ${listSome(missing)}` };
  }
  const isInConfig = plan.config !== undefined && settings.mode === "apply";
  if (isInConfig || same(plan.record, slot.record)) return { state: "held" };
  return pending(`it would not outlast a reboot: ${slot.obstacle ?? "META does not have the record"}`);
}
