import { type Family, familyOf, ipOf } from "../../model/address.ts";
import { after } from "../../model/back-off.ts";
import type { MatchedIntent } from "../../model/intent.ts";
import { staticAddresses } from "../../model/link-graph.ts";
import { type Notice, notice, notices } from "../../model/notices.ts";
import type { ConfigureOutcome } from "../../model/outcome.ts";
import { listSome } from "../../model/quote.ts";
import { describeRefusal } from "../../model/result.ts";
import type { NodePlan } from "../desired/types.ts";
import { isDefaultRoute } from "../machine.ts";
import type { Memory } from "../memory.ts";
import type { Facts } from "../observe/facts.ts";
import { lastFailureOf } from "../retries.ts";
import { isUnderWay } from "../schedule.ts";
import { deliveryOf } from "./delivery.ts";
import type { Findings } from "./findings.ts";
import { holderWarnings, obstacleOf } from "./holders.ts";
import { platformWarnings } from "./platform.ts";
import { recoveryNotice } from "./recovery.ts";
import { withConfig, withoutConfig } from "./resting-state.ts";
import { ignoredWarning, sourceStatusesOf } from "./source-statuses.ts";
import type { Verdict } from "./verdict.ts";
import { waiting } from "./verdict.ts";

/** After this long a missing NIC counts as an error. It is still taken when it comes. */
const NIC_PATIENCE_MS = 45_000;
/** How long a node may lack an address before it is degraded. */
const MISSING_PATIENCE_MS = 5000;
const SEARCH_SKIPPED =
  "the metadata is not read again in this boot: /run cannot be relied on to say whether it has been, and pods may be running";

/** When the status may change with no event. */
export function statusChangesAt(memory: Memory, plan: NodePlan | undefined): (number | undefined)[] {
  return [after(memory.missingSince, MISSING_PATIENCE_MS), plan?.mismatch && memory.startedAt + NIC_PATIENCE_MS];
}

/** What the status says. The worst news wins: a lost node IP, a refusal, a missing address, then trouble with the metadata. */
export function statusOf(facts: Facts, findings: Findings): ConfigureOutcome {
  return { ...nodeStatusOf(facts, findings), delivery: deliveryOf(facts, findings) };
}

function nodeStatusOf(facts: Facts, findings: Findings): ConfigureOutcome {
  const { inputs, memory, now } = facts;
  const plan = findings.planned.ok ? findings.planned.value : undefined;
  const isOverdue = memory.missingSince !== undefined && now >= memory.missingSince + MISSING_PATIENCE_MS;
  const own = holdersVerdict(facts, findings);
  if (own === undefined) {
    // While a write or its check is on its way, the status stays as it was.
    const { state, cause, warnings } = inputs.outcome;
    const verdict = isOverdue ? waiting("for Talos to take the config") : { state, cause, unsettled: true };
    return outcomeOf(facts, withMissing(verdict, facts, findings, isOverdue), warnings, plan);
  }
  const verdict = (own.state === "refused" ? undefined : metadataTrouble(facts, plan)) ?? own;
  const warnings = [
    ...(memory.isRecovered ? [recoveryNotice(facts.config?.documents ?? [], memory)] : []),
    ...(memory.hasGaps && facts.metadata?.kinds.length === 0 ? [notice("metadata-not-read", SEARCH_SKIPPED)] : []),
    ...metadataNotices(plan?.intent),
    ...notices("metadata-untrusted", (facts.metadata?.ignored ?? []).map(ignoredWarning)),
    ...(plan ? platformWarnings({ ...facts, plan }) : []),
    // The plan's warnings may not hold once the node is known to be new.
    ...(facts.isSettling ? [] : (plan?.warnings ?? [])),
    ...(findings.config.warnings ?? []),
    ...holderWarnings(facts, findings),
  ];
  return outcomeOf(facts, withMissing(verdict, facts, findings, isOverdue), warnings, plan);
}

export function metadataNotices(intent: MatchedIntent | undefined): Notice[] {
  const { warnings = [], ofNicNames = [] } = intent ?? {};
  return warnings.map((text) => notice(ofNicNames.includes(text) ? "nic-name" : "metadata-ignored", text));
}

/** Undefined while the config is being written or checked. */
function holdersVerdict(facts: Facts, findings: Findings): Verdict | undefined {
  const { planned, config, network, kernel, record, stopped } = findings;
  if (stopped !== undefined) return { state: "refused", cause: stopped };
  const failure = lastFailureOf(facts.memory, config.action);
  if (failure !== undefined) return waiting(failure);
  if (config.verdict !== undefined) return config.verdict;
  if (!planned.ok) return { state: "refused", cause: describeRefusal(planned.refusal) };
  if (config.progress === "due") return undefined;
  // A release is not over, nor a first address set, while one of the other holders has yet to act.
  const isBusy = [network, kernel, record].some((step) => isUnderWay(step, facts.memory));
  if (isBusy && (facts.aim.wants === "essentials" || !facts.hasConfig)) return undefined;
  if (facts.memory.misnamedSince !== undefined && !facts.hasLostName)
    return waiting("for the name that the node joined with");
  const input = { ...facts, plan: planned.value };
  const configPlan = config.configPlan?.ok ? config.configPlan.value : undefined;
  const obstacle = obstacleOf(facts, findings);
  return facts.hasConfig ? withConfig(input, configPlan, obstacle) : withoutConfig(input, obstacle);
}

/** The status while the search is still running, or if the metadata cannot be used. */
function metadataTrouble({ metadata, aim, memory, now }: Facts, plan: NodePlan | undefined): Verdict | undefined {
  if (aim.wants === "essentials") return undefined;
  if (metadata === undefined) return waiting("for the metadata sources");
  const refusal = metadata.refusal ?? plan?.mismatch;
  if (refusal?.awaitsLink && now < memory.startedAt + NIC_PATIENCE_MS) return waiting(describeRefusal(refusal));
  if (refusal) return { state: "refused", cause: describeRefusal(refusal) };
  return metadata.unreadable && !metadata.intent ? { state: "degraded", cause: metadata.unreadable } : undefined;
}

/** `applied` means that the kernel has the addresses. Without one, a node waits for a moment and is then degraded. */
function withMissing(verdict: Verdict, facts: Facts, findings: Findings, isOverdue: boolean): Verdict {
  const { missing } = findings;
  const { state, cause } = verdict;
  const lacksNodeIp = isOverdue && missing.some(({ isNodeIp }) => isNodeIp);
  if (missing.length === 0 || (state === "refused" && !lacksNodeIp)) return verdict;
  const [lacks, stillHas] = [false, true].map((isLeftOver) =>
    listSome(missing.filter((found) => Boolean(found.isLeftOver) === isLeftOver).map(({ what }) => what)),
  );
  if (!isOverdue)
    return state === "waiting" || state === "degraded" ? verdict : waiting(`for ${lacks || `${stillHas} to go`}`);
  const what = [lacks && `lacks ${lacks}`, stillHas && `still has ${stillHas}`].filter(Boolean).join(" and ");
  const shown = {
    waiting: `waiting ${cause}`,
    degraded: cause,
    refused: cause,
    applied: undefined,
    "nothing-to-do": undefined,
  }[state];
  const obstacle = state === "waiting" ? undefined : obstacleOf(facts, findings);
  const why = [...new Set([...missing.map(({ why }) => why), shown, obstacle])].filter((part) => part !== undefined);
  return {
    state: "degraded",
    cause: `the node ${what}: ${why.slice(0, 4).join("; ") || "Talos has been asked for it, and the kernel does not have it"}`,
  };
}

export function outcomeOf(
  { inputs, metadata, isWithheld }: Pick<Facts, "inputs" | "metadata" | "isWithheld">,
  { state, cause, unsettled }: Verdict,
  warnings: readonly Notice[] = [],
  plan?: NodePlan,
): ConfigureOutcome {
  const { outcome } = inputs;
  const expected = new Set(plan?.planned.expected.map(({ address }) => ipOf(address)));
  const planned = staticAddresses(plan?.planned.stated ?? []).filter((ip) => expected.has(ip));
  // Until META has loaded, the plan may lack addresses that are on record.
  const earlier = plan && inputs.node.snapshot?.meta ? [] : outcome.addresses;
  return {
    state,
    cause,
    source: metadata?.intent?.source.origin ?? metadata?.refusal?.source ?? null,
    sources: sourceStatusesOf({ inputs, metadata, isWithheld }),
    intent: plan?.intent,
    warnings,
    settled: outcome.settled || !unsettled,
    metadataRefused: state === "refused" && (metadata?.refusal ?? plan?.mismatch) !== undefined,
    addresses: [...new Set([...planned, ...earlier])],
    gateways: plan ? gatewayFamilies(plan) : outcome.gateways,
    redact: metadata?.intent?.redact ?? [],
  };
}

function gatewayFamilies({ planned }: NodePlan): Family[] {
  const routes = [...planned.links, ...planned.configParts.user.links.values()].flatMap((link) => link.routes);
  return [...new Set(routes.filter(isDefaultRoute).map(({ to }) => familyOf(to)))].sort();
}
