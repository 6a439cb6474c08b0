import type { SearchResult } from "../../model/metadata.ts";
import type { NodeState } from "../../model/node-state.ts";
import { same } from "../../model/same.ts";
import { isGoingDown } from "../../model/snapshot.ts";
import type { SourceKind } from "../../model/source-kinds.ts";
import { SOURCE_KINDS } from "../../model/source-kinds.ts";
import type { Trust } from "../../model/trust.ts";
import { mayEndSearch } from "../../model/trust.ts";
import type { Memory } from "../memory.ts";

/** The latest search result that counts: metadata, a refusal, or neither. It holds no user data. */
export interface AcceptedMetadata extends Omit<SearchResult, "userData"> {
  /** The sources that were allowed at the time, and what they had to prove. */
  readonly kinds: readonly SourceKind[];
  readonly trust?: Trust;
  /** Found before the config, and so the settings, were known. */
  readonly provisional: boolean;
  /** Found by the boot's first search, or before pods could run. */
  readonly isAtBoot?: boolean;
}

/** What the host last pushed in this boot, parsed. It holds no user data. */
export interface PushedMetadata extends Pick<AcceptedMetadata, "intent" | "refusal"> {
  readonly kind: SourceKind;
  /** The id of the delivery that brought it. */
  readonly id: string;
}

/**
 * When and where metadata is looked for. Pods can write guestinfo and attach volumes, so that is at the first search in
 * a boot and then only until the kubelet starts, unless `FOLLOW=live`.
 */
export interface SourcePolicy {
  /** Every kind that the settings allow, best first. */
  readonly kinds: readonly SourceKind[];
  /** Undefined if any source counts. */
  readonly trust?: Trust;
  readonly knowsConfig: boolean;
  /** False if pods may run, and a search may have been made in this boot and forgotten. */
  readonly allowsFirstSearch: boolean;
  readonly allowsLaterSearch: boolean;
  readonly isBeforePods: boolean;
  readonly isLive: boolean;
  /** The node is on its way down, and no pod runs any more. */
  readonly havePodsStopped: boolean;
}

/** `boot` is what the memory has of this boot. */
export function sourcePolicyOf(
  { snapshot, settings, config }: NodeState & { readonly config?: unknown },
  boot: Pick<Memory, "hasJoined" | "hasGaps" | "trust">,
): SourcePolicy {
  const isLive = settings.follow === "live";
  const isBeforePods = snapshot !== undefined && !boot.hasJoined;
  const runsPods = snapshot?.services?.some((id) => id === "cri" || id === "kubelet") ?? true;
  return {
    kinds: settings.sources ?? SOURCE_KINDS,
    trust: boot.trust === "any" || isLive ? undefined : boot.trust === "host-only" ? {} : boot.trust,
    knowsConfig: config !== undefined,
    allowsFirstSearch: !boot.hasGaps || isBeforePods,
    allowsLaterSearch: isBeforePods || (snapshot !== undefined && isLive),
    isBeforePods,
    isLive,
    havePodsStopped: snapshot !== undefined && isGoingDown(snapshot.stage) && !runsPods,
  };
}

/** False if the search would have to be made again under `policy`. */
export function answersFor(accepted: AcceptedMetadata, policy: SourcePolicy): boolean {
  return answersForKinds(accepted, policy.kinds) && answersForTrust(accepted, policy.trust);
}

function answersForKinds(accepted: AcceptedMetadata, kinds: readonly SourceKind[]): boolean {
  const { intent, refusal, unreadable } = accepted;
  if (same(accepted.kinds, kinds)) return true;
  if (intent?.nameOnly && !kinds.includes(intent.source.kind)) return false;
  if (intent === undefined || intent.nameOnly)
    return !refusal && !unreadable && kinds.every((kind) => accepted.kinds.includes(kind));
  const position = kinds.indexOf(intent.source.kind);
  const passedOver = accepted.kinds.slice(0, accepted.kinds.indexOf(intent.source.kind));
  return position >= 0 && kinds.slice(0, position).every((kind) => passedOver.includes(kind));
}

function answersForTrust(accepted: AcceptedMetadata, trust: Trust | undefined): boolean {
  const { intent, refusal, unreadable, provenance, ignored } = accepted;
  if (same(accepted.trust, trust)) return true;
  if (ignored?.length) return false;
  if (trust === undefined) return true;
  // A tenant's disk can make a CD ambiguous, and a pod can make guestinfo unreadable.
  if (refusal || unreadable) return false;
  return provenance === undefined || mayEndSearch(trust, provenance, intent);
}

/** True while this boot's first search has yet to be made, or was made before the config or the record ruled it out. */
export function needsFirstSearch(accepted: AcceptedMetadata | undefined, policy: SourcePolicy): boolean {
  if (!policy.allowsFirstSearch || accepted === undefined) return policy.allowsFirstSearch;
  const isRuledOut = accepted.provisional && policy.knowsConfig && !answersForKinds(accepted, policy.kinds);
  return isRuledOut || !answersForTrust(accepted, policy.trust);
}

/** The result of the search. Undefined while a search that may still count is on its way. */
export function metadataInUse(
  accepted: AcceptedMetadata | undefined,
  policy: SourcePolicy,
): AcceptedMetadata | undefined {
  if (accepted !== undefined && answersFor(accepted, policy)) return accepted;
  return needsFirstSearch(accepted, policy) || policy.allowsLaterSearch ? undefined : { kinds: [], provisional: false };
}
