import type { MatchedIntent } from "../../model/intent.ts";
import { isPushed } from "../../model/source-kinds.ts";
import type { Provenance } from "../../model/trust.ts";
import { NOTHING_WANTED } from "../../model/wanted.ts";
import type { PlannedLinks } from "../network/plan-links.ts";
import { isSameUuid } from "../record/clone.ts";
import type { NodeRecord } from "../record/record.ts";
import type { PlanInput } from "./types.ts";

/** What the plan adds to the record. */
export interface Outcome
  extends Required<Pick<NodeRecord, "nics" | "wanted" | "pins" | "outranking" | "addedClients" | "keepsPin">>,
    Pick<NodeRecord, "offeredName" | "talos" | "kept"> {
  readonly intent?: MatchedIntent;
  readonly planned: PlannedLinks;
  readonly hasConfig: boolean;
  /** The user has deleted entries or elements of ours. */
  readonly hasDeletions: boolean;
}

const NO_METADATA: Partial<NodeRecord> = {
  wanted: NOTHING_WANTED,
  offeredName: undefined,
  source: undefined,
  device: undefined,
  digests: undefined,
};

/** The record once the plan is in force. */
export function nextRecord(input: PlanInput, outcome: Outcome): NodeRecord {
  const { machine, settings, aim, identity, hasJoined, isSearching, outranked } = input;
  const { intent, planned, hasConfig, nics, wanted, offeredName } = outcome;
  const { record } = identity;
  const { member } = record;
  // A new UUID alone looks like a restore. Metadata that comes later in this boot may still show that it is a clone.
  const mayBeClone = !isSameUuid(record.uuid, machine.uuid) && (isSearching || !hasJoined) && !intent?.hostname;
  const isYielding = planned.takeovers.some(({ isRepeat }) => !isRepeat) || outcome.hasDeletions;
  return {
    ...record,
    ...(intent && !intent.nameOnly && sourceFields(input.provenance ?? { kind: intent.source.kind }, record)),
    uuid: mayBeClone ? record.uuid : (machine.uuid ?? record.uuid),
    nics,
    wanted,
    offeredName,
    outranked: outranked ?? (intent?.network && !isPushed(intent.source.kind) ? undefined : record.outranked),
    member: member && intent?.network ? { ...member, isAdopted: undefined } : member,
    mode: hasConfig && !aim.isDryRun ? settings.mode : record.mode,
    leftAlone: unlessEmpty(planned.leftAlone),
    defaultIdentities: unlessEmpty(planned.defaultIdentities),
    talos: outcome.talos,
    beside: unlessEmpty([...planned.configParts.beside]),
    pins: unlessEmpty(outcome.pins),
    kept: outcome.kept,
    addedClients: unlessEmpty(outcome.addedClients),
    keepsPin: outcome.keepsPin || undefined,
    outranking: unlessEmpty(outcome.outranking),
    isYielding: (hasConfig ? isYielding : record.isYielding) || undefined,
    isProvisional: (!hasConfig && (record.isProvisional ?? (record.mode === undefined && !member))) || undefined,
    // A released machine that is no member has nothing to come back to.
    ...(aim.wants === "essentials" && !member && NO_METADATA),
  };
}

function sourceFields({ kind, device, digests }: Provenance, record: NodeRecord): Partial<NodeRecord> {
  // A reset machine takes its network from any disk, and that may be one which a tenant wrote before the reset.
  const isUnproven = device === record.device ? record.isDiskUnproven : record.hasRunPods && !record.member;
  return { source: kind, device, digests, isDiskUnproven: (device !== undefined && isUnproven) || undefined };
}

function unlessEmpty<T>(items: readonly T[]): readonly T[] | undefined {
  return items.length > 0 ? items : undefined;
}
