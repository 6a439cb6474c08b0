import { hostCidr } from "../../model/address.ts";
import { after } from "../../model/back-off.ts";
import type { Intent } from "../../model/intent.ts";
import { isUsable } from "../../model/node-addresses.ts";
import { isPhysical } from "../../model/snapshot.ts";
import { isNothing } from "../../model/wanted.ts";
import { givenAhead } from "../desired/adoption.ts";
import { outrankingAddresses } from "../desired/outranking.ts";
import { Draft } from "../ledger/draft.ts";
import type { Memory } from "../memory.ts";
import { followFlag } from "../pacing.ts";
import type { NodeRecord } from "../record/record.ts";
import { isOurMetaNetwork } from "../render/meta-network.ts";
import type { Phase } from "../roles.ts";
import { SETTLE_MS } from "./boot.ts";
import type { Facts } from "./facts.ts";
import { leasesOf, liveNetworkOf } from "./machine.ts";
import type { Sighting } from "./membership.ts";
import { isOnRecord } from "./metadata.ts";
import type { AcceptedMetadata } from "./source-policy.ts";

// How far the boot has come, and what a decision still waits for.

/** Talos waits for an address before it fetches a config from a URL, and so never reaches maintenance mode. */
export const UNREACHABLE_MS = 5000;
/** How long after a NIC has come its lease may take, and its DHCP client. */
const LEASE_PATIENCE_MS = 10_000;
const CLIENT_PATIENCE_MS = 1000;
/** How long new metadata waits for a member's config. A reset node may need that metadata to fetch one at all. */
const CONFIG_PATIENCE_MS = 60_000;

type Known = Pick<
  Facts,
  "snapshot" | "machine" | "config" | "hasConfig" | "settings" | "aim" | "identity" | "slot" | "memory" | "now"
>;

/** Notes since when the node has been out of reach or under a wrong name, and whether it holds a VIP. */
export function withTimers(
  known: Known,
  { configured, shownName, isWhole }: Pick<Sighting, "configured" | "shownName" | "isWhole">,
): Memory {
  const { snapshot, settings, hasConfig, identity, memory, now } = known;
  const live = settings.vipLabel || !hasConfig ? liveNetworkOf(snapshot, settings, memory) : undefined;
  // A clone cannot be reached at the address that it has from its parent's META.
  const isParents = identity.parent && snapshot.platform === "metal" && isOurMetaNetwork(snapshot.meta?.network);
  const isReachable = hasConfig || (!isParents && Boolean(live?.addresses.length));
  const joinedName = identity.record.member?.hostname;
  // A name from DHCP comes with the lease, so it is not missed while the node has no address.
  const isMisnamed =
    hasConfig &&
    joinedName !== undefined &&
    !configured &&
    shownName !== joinedName &&
    snapshot.addresses.some(isUsable);
  const count = snapshot.links.filter(isPhysical).length;
  const hasAll = isWhole && !isNothing(identity.record.wanted);
  const whole = hasAll ? {} : memory.wholeBeforeJoin && { lostAt: memory.wholeBeforeJoin.lostAt ?? now };
  return {
    ...memory,
    wholeBeforeJoin: memory.hasJoined ? memory.wholeBeforeJoin : whole,
    nicsSeen: memory.nicsSeen?.count === count ? memory.nicsSeen : { count, at: now },
    holdsVip: live && settings.vipLabel && followFlag(memory.holdsVip ?? {}, live.hasVip, now),
    unreachableSince: isReachable ? undefined : (memory.unreachableSince ?? now),
    misnamedSince: isMisnamed ? (memory.misnamedSince ?? now) : undefined,
  };
}

export function phaseOf({ hasConfig, snapshot, identity, slot, memory, now }: Known): Phase {
  const { record, parent, isOverruled } = identity;
  if (hasConfig) {
    if (isOverruled) return "overruled";
    return memory.isAheadOfConfig ? "loaded" : "configured";
  }
  if (snapshot.stage === "maintenance") return "maintenance";
  const canRestore = slot.record && !parent && !isNothing(record.wanted) && !record.isYielding;
  // The record still has an address that the user has replaced. It could become the node IP, so wait for their config.
  const awaitsConfig = record.member && record.isYielding && now < memory.startedAt + CONFIG_PATIENCE_MS;
  const isCutOff =
    !awaitsConfig && memory.unreachableSince !== undefined && now >= memory.unreachableSince + UNREACHABLE_MS;
  if (!(memory.isAheadOfConfig || canRestore || isCutOff)) return "loading";
  return record.member ? "restoring" : "early";
}

/**
 * Until when a member goes by its record alone. Its config may rule the source out. And an earlier release kept no node
 * IPs, whose place a new address could take.
 */
export function withheldUntil(known: Known, intent: Intent | undefined): number | undefined {
  const { identity, machine, hasConfig, memory } = known;
  const { record } = identity;
  if (record.member === undefined) return undefined;
  if (!hasConfig) return memory.configOrigin === undefined ? memory.startedAt + CONFIG_PATIENCE_MS : undefined;
  const lacksNodeIp = record.member.nodeIps.length === 0 && !record.member.isAdopted;
  return lacksNodeIp && intent?.network && !isOnRecord(intent, { record, machine })
    ? nodeIpAwaitedUntil(known)
    : undefined;
}

/** Until when a first write has to wait for Talos to show what kind of node this is. */
export function settlingUntil(known: Known, metadata: AcceptedMetadata | undefined): number | undefined {
  const { identity, memory } = known;
  if (memory.configOrigin === undefined || isAboutToForget(known)) return after(memory.configSeen?.at, SETTLE_MS);
  if (!identity.record.member?.isAdopted || metadata?.intent?.network === undefined) return undefined;
  // A running kubelet has its node IP, but the events of that lease may come after the kubelet's.
  const { joinedAt, nicsSeen } = memory;
  const hasAllLeases = joinedAt !== undefined && (nicsSeen?.at ?? 0) <= joinedAt;
  return Math.max(
    after(joinedAt, SETTLE_MS) ?? 0,
    hasAllLeases ? 0 : leaseAwaitedUntil(known, identity.record),
    nodeIpAwaitedUntil(known),
  );
}

/**
 * Talos shows its choice of a node IP some time after the addresses. Until then, a write cannot tell whether an
 * address that it adds would take that place.
 */
function nodeIpAwaitedUntil({ snapshot, identity, config, memory }: Known): number {
  const asksForLease = snapshot.operators.some(({ kind, layer }) => kind === "dhcp4" && layer === "configuration");
  const standIns = asksForLease ? givenAhead(identity.record) : [];
  const nodeIps = identity.record.member?.nodeIps.filter((ip) => !standIns.includes(ip)) ?? [];
  const leased = leasesOf(snapshot).map(({ ip }) => hostCidr(ip));
  const isOutranked = outrankingAddresses(leased, nodeIps, new Draft(config?.documents ?? [])).length > 0;
  if (nodeIps.length > 0 && !isOutranked) return 0;
  const hasChoice = asksForLease || leased.length > 0 || snapshot.addresses.some(isUsable);
  return (memory.choiceSeen?.at ?? 0) + (hasChoice ? LEASE_PATIENCE_MS : SETTLE_MS);
}

/** A release forgets a machine that is no member. But the start of its kubelet may reach us after that config. */
export function isAboutToForget({ aim, identity: { record } }: Pick<Facts, "aim" | "identity">): boolean {
  return aim.wants === "essentials" && record.member === undefined && !isNothing(record.wanted);
}

/** Until when a lease may be on its way, after a NIC has come or after `since`. */
export function leaseAwaitedUntil(
  { snapshot, memory }: Pick<Known, "snapshot" | "memory">,
  record: NodeRecord,
  since = 0,
): number {
  const { count = 0, at = 0 } = memory.nicsSeen ?? {};
  const leased = new Set(leasesOf(snapshot).map(({ link }) => link));
  const isAsking = snapshot.operators.some(({ kind, link }) => kind === "dhcp4" && !leased.has(link));
  return Math.max(at, since) + (isAsking || count < record.nics.length ? LEASE_PATIENCE_MS : CLIENT_PATIENCE_MS);
}
