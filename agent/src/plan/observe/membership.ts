import type { Ip } from "../../model/address.ts";
import { familyOf } from "../../model/address.ts";
import { staticAddresses } from "../../model/link-graph.ts";
import { keepIfSame } from "../../model/same.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import { hasAddress } from "../../model/snapshot.ts";
import type { Membership, NodeRecord } from "../record/record.ts";

// What a member joined with, as Talos shows it and whoever gave it.

export interface Sighting {
  readonly snapshot: Snapshot;
  /** The name that the node has now, with its domain. */
  readonly shownName?: string;
  /** Talos's choice of node IPs. It goes on showing an old one while it has no other, and that is left out here. */
  readonly shownIps: readonly Ip[];
  /** The name that the running config sets, and whether our ledger accounts for it. */
  readonly configured?: { readonly name: string; readonly isUsers: boolean };
  /** The running config is not one that a try will take back. */
  readonly isLasting: boolean;
  /** The running config is known to be such a try. */
  readonly isTrying: boolean;
  /** The kubelet or etcd has run in this boot. */
  readonly hasJoined: boolean;
  /** The machine became a member in this boot. */
  readonly isNewMember: boolean;
  /** The name and the network on record are in force. */
  readonly isWhole: boolean;
  /** The kubelet has just started and they are not. Until then, it is open what the node has joined with. */
  readonly doubtfulUntil?: number;
  /** The config or Talos's choice of a node IP has just changed, so that choice may be a passing one. */
  readonly isChanging: boolean;
  /** The running config keeps the kubelet in subnets of the user's. */
  readonly hasUsersPin: boolean;
  /** The keys of the links whose DHCP client is on record and does not run, as after a whole config. */
  readonly absentClients: readonly string[];
  /** Talos's default leases on NICs that should have none. They last only while our entries are missing. */
  readonly strayLeases: readonly Ip[];
  /** The node IP is gone and no lease is awaited, so the address or lease that we left out for its sake may go in. */
  readonly isCutOff: boolean;
  /** The agent has had no say in how the node was set up. */
  readonly isUnmanaged: boolean;
}

/**
 * Begins the membership once the kubelet has run, and keeps it up to date. While a clone has its parent's name, it
 * stays open what the clone has joined with.
 */
export function withMembership(record: NodeRecord, seen: Sighting, hasParentsName: boolean): NodeRecord {
  const begins = seen.hasJoined && record.standing === "new";
  const isAdopted = (seen.isUnmanaged && record.wanted.links.length === 0) || undefined;
  const member = record.member ?? (begins ? { nodeIps: [], isAdopted } : undefined);
  if (member === undefined) return record;
  const joined: NodeRecord = { ...record, standing: "member", hasRunPods: true, member };
  if (seen.doubtfulUntil !== undefined || hasParentsName) return keepIfSame(record, joined);
  const next = { ...member, ...joinedName(member, record, seen), nodeIps: joinedIps(member, record, seen) };
  const isJoining = (begins || seen.isNewMember) && member.hostname === undefined && !seen.isUnmanaged;
  return keepIfSame(record, { ...joined, ...(isJoining && asAdditions(record, next, seen)), member: next });
}

/** What the node has joined without is an addition to a member, which must not move its node IP. */
function asAdditions({ wanted, isYielding }: NodeRecord, { nodeIps }: Membership, seen: Sighting): Partial<NodeRecord> {
  const { snapshot, absentClients } = seen;
  const ours = staticAddresses(wanted.links);
  // A yielded address returns in place of the user's, so it is an addition only if the node IP is not theirs.
  const isReplaced = isYielding && !nodeIps.some((ip) => ours.includes(ip));
  const absentIps = isReplaced ? [] : ours.filter((ip) => !hasAddress(snapshot, ip));
  return {
    ...(absentIps.length > 0 && { outranking: absentIps }),
    ...(absentClients.length > 0 && { addedClients: absentClients }),
  };
}

/** The name changes on record only when the user changes their own, or `HOSTNAME=always` has put a new one in force. */
function joinedName(member: Membership, { wanted }: NodeRecord, seen: Sighting): Partial<Membership> {
  const { configured, shownName, hasJoined, isLasting } = seen;
  // Talos takes a name from the config a moment before it shows it.
  const now = { hostname: configured?.name ?? shownName, isUsersName: configured?.isUsers || undefined };
  if (member.hostname === undefined) return hasJoined ? now : {};
  if (member.isUsersName && configured?.isUsers) return isLasting ? now : {};
  const isRenamed = wanted.hostname !== undefined && wanted.hostname !== member.hostname;
  return isRenamed && wanted.hostname === shownName ? now : {};
}

/** The node IPs follow Talos's choice, as a lease or the user may move them. One that we are to restore stays. */
function joinedIps({ nodeIps }: Membership, record: NodeRecord, seen: Sighting): readonly Ip[] {
  const { snapshot, shownIps: shown, hasJoined, isChanging, hasUsersPin, absentClients, strayLeases } = seen;
  if (seen.isTrying && nodeIps.length > 0) return nodeIps;
  const lacksLease = absentClients.some((key) => !record.addedClients?.includes(key));
  const isOurs = (ip: Ip) => !record.isYielding && (lacksLease || staticAddresses(record.wanted.links).includes(ip));
  if (seen.isCutOff) return nodeIps.filter((ip) => isOurs(ip) || hasAddress(snapshot, ip));
  // Early in a boot the addresses come one by one, and Talos's choice changes with them.
  if (shown.length === 0 || (!hasJoined && record.member?.hostname !== undefined && nodeIps.length > 0)) return nodeIps;
  const isPassing = (isChanging && hasJoined && !hasUsersPin) || shown.some((ip) => strayLeases.includes(ip));
  const isAway = (ip: Ip) => (hasAddress(snapshot, ip) ? isPassing : isOurs(ip) || (isChanging && hasJoined));
  const isPinned = (ip: Ip) => !hasUsersPin && record.pins?.includes(ip);
  const kept = nodeIps.filter((ip) => isAway(ip) || isPinned(ip));
  const others = shown.filter((ip) => !kept.some((other) => familyOf(other) === familyOf(ip)));
  return [...kept, ...others].sort((a, b) => familyOf(a) - familyOf(b));
}
