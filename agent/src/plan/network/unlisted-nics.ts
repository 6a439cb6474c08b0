import { familyOf } from "../../model/address.ts";
import { withCurrentNames } from "../../model/link-graph.ts";
import { isPhysical, ownMac } from "../../model/snapshot.ts";
import type { WantedLink } from "../../model/wanted.ts";
import type { Value } from "../config/config-values.ts";
import { byMac, type Machine } from "../machine.ts";
import { absentNics } from "../record/known-nics.ts";
import type { NodeRecord } from "../record/record.ts";
import { stopsDefaultDhcp, type UserLink, type UserLinks } from "../user/user-links.ts";

export interface Listings {
  /** The links of the metadata now. */
  readonly stated: readonly WantedLink[];
  readonly record: NodeRecord;
  /** The user's documents, and what they set. */
  readonly documents: readonly Value[];
  readonly user: UserLinks;
  /** What our entries and documents set now. */
  readonly written: UserLinks;
}

/** A NIC that neither the metadata nor the user gives a network, and that runs DHCP all the same. */
export interface UnlistedNic {
  readonly name: string;
  /** False if the platform or a workload has set it up, so that we must not give it a DHCP client. */
  readonly isFree: boolean;
}

export function unlistedNics(machine: Machine, { stated, record, documents, user, written }: Listings): UnlistedNic[] {
  const listed = new Set(stated.map(({ name }) => name));
  const listedEarlier = new Set(withCurrentNames(record.wanted.links, machine.links).map(({ name }) => name));
  // The user's entry for a NIC, or any link document of theirs, stops default DHCP. A lease that we keep alive goes
  // on, and so does one on a NIC that has replaced a leased one.
  const isStopped = stopsDefaultDhcp(documents);
  const successors = namesOfAbsentLeases(stated, record, machine);
  const isKeptAlive = (name: string) =>
    successors.includes(name) || (written.links.get(name)?.dhcp.has(4) === true && !listedEarlier.has(name));
  const runsDhcp = (name: string) =>
    isKeptAlive(name) ? !decidesIpv4(user.links.get(name)) : !isStopped && !user.links.has(name);
  // Our own value in META counts as the platform's, and names a replaced NIC until we have written it again.
  const isPlatforms = (name: string) => machine.platformLinks.includes(name) && !isKeptAlive(name);
  return machine.links
    .filter((nic) => isPhysical(nic) && !listed.has(nic.name) && runsDhcp(nic.name))
    .sort(byMac)
    .map(({ name, masterIndex }) => ({ name, isFree: !masterIndex && !isPlatforms(name) }));
}

/** The names that the wanted NICs with DHCP had before they went. */
function namesOfAbsentLeases(stated: readonly WantedLink[], { nics }: NodeRecord, { links }: Machine): string[] {
  const absent = absentNics(stated, links);
  const macs = stated.flatMap((link) =>
    link.kind === "ethernet" && link.dhcp4 && absent.includes(link.name) ? link.mac : [],
  );
  return nics.filter(({ mac }) => macs.includes(mac)).map(({ name }) => name);
}

/** False if the user sets no more than an MTU, a VIP, a VLAN or IPv6 on the NIC. */
function decidesIpv4(link: Readonly<UserLink> | undefined): boolean {
  if (link === undefined) return false;
  const { exclusion, master, isDhcpOff, dhcp, addresses } = link;
  return Boolean(exclusion ?? master ?? isDhcpOff) || dhcp.has(4) || addresses.some((found) => familyOf(found) === 4);
}

/** Talos's default DHCP as links, on those of the free `nics` for which `metricOf` gives a metric. */
export function leasesOn(
  nics: readonly UnlistedNic[],
  metricOf: (name: string) => number | undefined,
  { links }: Machine,
): WantedLink[] {
  return nics.flatMap(({ name, isFree }) => {
    const routeMetric = isFree ? metricOf(name) : undefined;
    const nic = routeMetric === undefined ? undefined : links.find((link) => link.name === name);
    const mac = nic && ownMac(nic);
    return mac ? { kind: "ethernet" as const, name, mac, addresses: [], routes: [], dhcp4: { routeMetric } } : [];
  });
}
