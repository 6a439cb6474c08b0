import type { Ip } from "../../model/address.ts";
import { familyOf, hostCidr, ipOf } from "../../model/address.ts";
import { after } from "../../model/back-off.ts";
import { linkKeys, staticAddresses, withCurrentNames, withTalosNames } from "../../model/link-graph.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import { hasAddress } from "../../model/snapshot.ts";
import { givenAhead } from "../desired/adoption.ts";
import { chosenNodeIp, isEligible } from "../desired/outranking.ts";
import { Draft } from "../ledger/draft.ts";
import type { Edit } from "../ledger/edits.ts";
import type { Memory } from "../memory.ts";
import type { NodeRecord } from "../record/record.ts";
import { configuredHostname } from "../render/names.ts";
import { configuredNodeSubnets } from "../render/node-settings.ts";
import { SETTLE_MS } from "./boot.ts";
import type { Facts } from "./facts.ts";
import { addressesOf, defaultLeases, leasesOf, ledgerOf } from "./machine.ts";
import type { Sighting } from "./membership.ts";
import { leaseAwaitedUntil } from "./timing.ts";

/** Talos deletes and adds a config's addresses one at a time, and chooses a node IP after each. */
export const CHANGE_MS = 1000;
/** Time for a repair to bring back what a whole config took just as the kubelet started. */
const REPAIR_MS = 5000;

type Known = Pick<Facts, "inputs" | "snapshot" | "machine" | "aim" | "concurrentWrites" | "memory" | "now">;

/** What Talos shows of the node's name and addresses, for the membership to follow. */
export function sightingOf(facts: Known, record: NodeRecord): Sighting {
  const { inputs, snapshot, machine, aim, concurrentWrites, memory, now } = facts;
  const running = inputs.node.config?.ok ? inputs.node.config.value : undefined;
  const draft = new Draft(running?.documents ?? []);
  const name = configuredHostname(draft);
  const setsName = (edit: Edit) => edit.op === "set" && edit.value.hostname === name;
  const { absentIps, ...network } = networkSighting(facts, record);
  const configured = running && name ? { name, isUsers: !ledgerOf(running)?.edits.some(setsName) } : undefined;
  const hasName = configured?.isUsers || [undefined, name || machine.hostname].includes(record.wanted.hostname);
  const isWhole = hasName && absentIps.length + network.absentClients.length === 0;
  // The kubelet's event may overtake those of the write that gave the node its name and network.
  const patience = wasWholeAtJoin(memory) ? REPAIR_MS : SETTLE_MS;
  const dueAt = isWhole || aim.isDryRun || record.member?.hostname ? undefined : after(memory.joinedAt, patience);
  // The pin in an old or pasted config is not the user's either.
  const ourPins = [...(record.pins ?? []), ...((running && aim.ownsEntries && ledgerOf(running)?.pins) || [])].map(
    hostCidr,
  );
  const hasUsersPin = configuredNodeSubnets(draft).some((subnet) => !ourPins.includes(subnet));
  // A VIP can move to another node, so it must never be pinned or missed. Only a new choice has to be checked.
  const isNewChoice = (ip: Ip) => (record.member ? !record.member.nodeIps.includes(ip) : memory.hasJoined);
  const isVip = (ip: Ip) => isNewChoice(ip) && addressesOf(snapshot, inputs.node.settings, record).vips.includes(ip);
  const shownIps = (snapshot.nodeIps ?? []).filter(
    (ip) => hasAddress(snapshot, ip) && isEligible(ip, draft) && !isVip(ip),
  );
  const canPin = aim.ownsEntries && !hasUsersPin;
  return {
    ...network,
    snapshot,
    shownName: machine.hostname || undefined,
    shownIps: canPin ? choiceWithout(givenAhead(record), shownIps, snapshot, draft) : shownIps,
    configured,
    isLasting: concurrentWrites !== undefined && concurrentWrites.pending === undefined,
    isTrying: concurrentWrites?.pending !== undefined && !concurrentWrites.isStaged,
    hasJoined: memory.hasJoined ?? false,
    isNewMember: memory.isNewMember ?? false,
    isWhole,
    doubtfulUntil: now < (dueAt ?? 0) ? dueAt : undefined,
    isChanging: now < steadyAt(memory),
    hasUsersPin,
    isCutOff:
      running !== undefined && shownIps.length === 0 && now >= (givesUpAt(facts, record) ?? Number.POSITIVE_INFINITY),
    isUnmanaged: aim.isDryRun,
  };
}

/** Talos's choice of node IPs, had the node only its own addresses and not those that are `added`. */
function choiceWithout(added: readonly Ip[], shown: readonly Ip[], snapshot: Snapshot, config: Draft): readonly Ip[] {
  if (added.length === 0) return shown;
  const own = [
    ...snapshot.addressSpecs.flatMap(({ layer, address }) => (layer === "configuration" ? address : [])),
    ...leasesOf(snapshot).map(({ ip }) => hostCidr(ip)),
  ].filter((address) => hasAddress(snapshot, ipOf(address)));
  return shown.map((ip) => (added.includes(ip) ? (chosenNodeIp(own, familyOf(ip), config) ?? ip) : ip));
}

/** True if the node had all that is wanted when its kubelet started. The events of a later loss may have come first. */
export function wasWholeAtJoin({ wholeBeforeJoin: whole, joinedAt = 0 }: Memory): boolean {
  return whole !== undefined && (whole.lostAt === undefined || joinedAt <= whole.lostAt + SETTLE_MS);
}

/** When a node IP that is gone stops keeping other addresses out. Undefined if it keeps none out, or its NIC is late. */
export function givesUpAt(
  { snapshot, aim, memory }: Pick<Known, "snapshot" | "aim" | "memory">,
  record: NodeRecord,
): number | undefined {
  const leavesOut = !aim.ownsEntries && (record.outranking ?? record.addedClients) !== undefined;
  const hasAllNics = (memory.nicsSeen?.count ?? 0) >= new Set(record.nics.map(({ name }) => name)).size;
  return leavesOut && hasAllNics ? leaseAwaitedUntil({ snapshot, memory }, record, memory.choiceSeen?.at) : undefined;
}

/** When Talos's choice of node IPs can be taken to last. */
export function steadyAt({ choiceSeen }: Memory): number {
  return (choiceSeen?.at ?? 0) + CHANGE_MS;
}

/** How the node's network differs from the one on record. What is yielded to the user is not missed. */
function networkSighting(
  { snapshot, machine }: Known,
  { wanted, isYielding, kept }: NodeRecord,
): Pick<Sighting, "absentClients" | "strayLeases"> & { readonly absentIps: readonly Ip[] } {
  if (isYielding) return { absentIps: [], absentClients: [], strayLeases: [] };
  const present = new Set(snapshot.addresses.map(({ address }) => ipOf(address)));
  const absentIps = staticAddresses(wanted.links).filter((ip) => !present.has(ip));
  const leases = defaultLeases(snapshot);
  if (leases.length === 0 && !wanted.links.some(({ dhcp4 }) => dhcp4))
    return { absentIps, absentClients: [], strayLeases: [] };

  const links = withTalosNames(withCurrentNames(wanted.links, machine.links), machine.sha256);
  const keys = linkKeys(links);
  const clients = new Set(snapshot.operators.flatMap(({ kind, link }) => (kind === "dhcp4" ? link : [])));
  const nics = new Set(machine.links.map(({ name }) => name));
  const idle = links.filter(
    ({ kind, name, dhcp4 }) => dhcp4 && !clients.has(name) && (kind !== "ethernet" || nics.has(name)),
  );
  const isStatic = (name: string) =>
    links.some((link) => link.name === name && !link.dhcp4) && !kept?.leases.includes(keys.get(name) ?? "");
  return {
    absentIps,
    absentClients: idle.map(({ name }) => keys.get(name) ?? name),
    strayLeases: leases.filter(({ link }) => isStatic(link)).map(({ ip }) => ip),
  };
}
