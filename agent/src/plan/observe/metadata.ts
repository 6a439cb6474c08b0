import { matchLinks } from "../../match/match-links.ts";
import type { Intent } from "../../model/intent.ts";
import { memoize } from "../../model/memoize.ts";
import { nicsOf } from "../../model/snapshot.ts";
import type { SourceKind } from "../../model/source-kinds.ts";
import { isPushed, traitsOf } from "../../model/source-kinds.ts";
import { describeIgnored, sourceStatus } from "../../model/source-status.ts";
import type { Provenance, Trust } from "../../model/trust.ts";
import { isProven } from "../../model/trust.ts";
import { isSameNetwork, statedNetwork } from "../../model/wanted.ts";
import type { Inputs } from "../inputs.ts";
import type { Machine } from "../machine.ts";
import { knownNics, matchKnownNics } from "../record/known-nics.ts";
import type { NodeRecord } from "../record/record.ts";
import type { AcceptedMetadata } from "./source-policy.ts";

// Whose word counts: from what the search found and the host pushed, to the metadata that the plan may use.

/** What a member's record vouches for. A machine that is new, reset, adopted or a clone has no need of it. */
export function trustIn(record: NodeRecord): Trust {
  const { source: kind, device, digests, offeredName, shutdown } = record;
  return { recorded: kind && { kind, device, digests }, offeredName, atShutdown: shutdown };
}

/** `found`, or on a member only as much of it as no pod or tenant can have written. */
export function trustedPart(
  found: AcceptedMetadata | undefined,
  trust: Trust | undefined,
  record: NodeRecord | undefined,
  machine: Machine,
): AcceptedMetadata | undefined {
  const { provenance, intent, refusal } = found ?? {};
  if (found === undefined || trust === undefined || provenance === undefined) return found;
  // What was read after pods had started may be theirs, even if it differs from what they left at the shutdown.
  const applicable = found.isAtBoot ? trust : { ...trust, atShutdown: undefined };
  if (isProven(applicable, provenance, intent)) return found;
  if (intent && record && isOnRecord(intent, { record, machine })) {
    // The metadata matches the record, but a pod may still have written its keys. So keep the recorded digests, and
    // take the new ones only if the record is from a release that stored none.
    const hasProof = trust.recorded?.digests !== undefined || trust.recorded?.device !== undefined;
    return hasProof ? { ...found, provenance: trust.recorded } : found;
  }
  const origin = intent?.source.origin ?? refusal?.source ?? provenance.kind;
  return {
    ...found,
    intent: undefined,
    refusal: undefined,
    provenance: undefined,
    ignored: [...(found.ignored ?? []), { kind: provenance.kind, origin }],
    sources: { ...found.sources, [provenance.kind]: sourceStatus("passed-over", describeIgnored(origin)) },
  };
}

/** True if the metadata says nothing but what the record says already. */
export const isOnRecord = memoize(
  (intent: Intent, { record, machine }: { record: NodeRecord; machine: Machine }): boolean => {
    if (intent.hostname !== undefined && intent.hostname !== (record.offeredName ?? record.wanted.hostname))
      return false;
    if (intent.network === undefined) return true;
    const matched = matchKnownNics(intent, machine, knownNics(record.nics, machine.links));
    return matched.ok && isSameNetwork(statedNetwork(matched.value, record.wanted) ?? record.wanted, record.wanted);
  },
);

export interface Ranked {
  readonly metadata?: AcceptedMetadata;
  /** For the record: the digest of the metadata that a pushed source outranks. Empty if there is none. */
  readonly outranked?: string;
}

/**
 * Ranks what the host pushed against what the search found. A push comes only once, so in later boots the record stands
 * in for it. A source later in the order takes over from that only when the host has changed it.
 */
export function withPushed(
  searched: AcceptedMetadata | undefined,
  { pushed, sha256 }: Inputs,
  order: readonly SourceKind[],
  record: NodeRecord | undefined,
  machine: Machine,
): Ranked {
  const found = searched?.intent;
  // A clone inherits its parent's guestinfo, with the parent's MACs in it, so that outranks nothing.
  const comesBefore = (kind: SourceKind) =>
    found?.network !== undefined &&
    order.indexOf(found.source.kind) < order.indexOf(kind) &&
    matchLinks(found, nicsOf(machine.links)).ok;
  const digest = () => searched && (found?.network ? sha256(JSON.stringify(found.network)) : "");

  const allowed = pushed && order.includes(pushed.kind) ? pushed : undefined;
  if (allowed?.intent) {
    if (comesBefore(allowed.kind)) return { metadata: searched };
    const intent = found?.redact.length ? { ...allowed.intent, redact: found.redact } : allowed.intent;
    const provenance = { kind: allowed.kind };
    return { metadata: { kinds: [allowed.kind], provisional: false, intent, provenance }, outranked: digest() };
  }
  if (searched === undefined) return {};
  // A bad push takes nothing away from a node that has its network from elsewhere.
  const metadata = { ...searched, refusal: searched.refusal ?? (found?.network ? undefined : allowed?.refusal) };
  const source = record?.source;
  if (source === undefined || !isPushed(source) || !order.includes(source) || comesBefore(source)) return { metadata };
  const outranked = record?.outranked ?? digest();
  if (found?.network && digest() !== outranked) return { metadata };
  const { kind } = searched.provenance ?? {};
  const isLater = kind !== undefined && order.indexOf(kind) > order.indexOf(source);
  const refusal = (isLater ? undefined : searched.refusal) ?? allowed?.refusal;
  return { metadata: { ...searched, intent: undefined, provenance: undefined, refusal }, outranked };
}

/** A machine config from a source that pods or tenants can write counts only if none can have written it. */
export function mayGiveConfig({ kind, device }: Provenance, record: NodeRecord): boolean {
  const { writer } = traitsOf(kind);
  if (writer === "host" || !record.hasRunPods) return true;
  return writer === "tenant" && device !== undefined && device === record.device && !record.isDiskUnproven;
}
