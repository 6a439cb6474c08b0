import { contains, familyOf, ipOf, isLinkLocal, prefixOf } from "../model/address.ts";
import { matchesGlob } from "../model/glob.ts";
import type { GuestReport, ReportedAddress, ReportedNic, ReportedRoute } from "../model/report.ts";
import type { Settings } from "../model/settings.ts";
import { type AddressStatus, isPhysical, type LinkStatus, ownMac, type Snapshot } from "../model/snapshot.ts";
import { addressOrigins, type KnownAddresses } from "./address-origin.ts";
import { linkOwners } from "./link-owners.ts";

const ORIGIN_ORDER: readonly ReportedAddress["origin"][] = ["metadata", "static", "dhcp", "slaac", "vip"];
const NO_MAC = "00:00:00:00:00:00";

/** Decides what the hypervisor is told. */
export function buildReport(snapshot: Snapshot, settings: Settings, known: KnownAddresses): GuestReport {
  const owners = linkOwners(snapshot.links);
  const held = heldAddresses(snapshot, settings, known, owners);
  const addresses = held
    .filter((address) => address.origin !== "vip" || settings.reportVip)
    .filter((address) => !selects(settings.exclude, address.link, address.ip))
    .filter((address) => !selects(settings.exclude, owners.get(address.link)?.name ?? address.link))
    .sort(bestFirst(snapshot, known));
  const nics = groupByNic(addresses, snapshot.links, settings, owners);
  return {
    hostname: snapshot.hostname,
    domain: snapshot.domain,
    talosVersion: snapshot.talosVersion,
    nics,
    addresses,
    routes: reportedRoutes(snapshot, nics, owners),
    nameservers: snapshot.nameservers,
    searchDomains: snapshot.searchDomains,
    vips: held.filter((address) => address.origin === "vip").map((address) => address.ip),
  };
}

function selects(filters: readonly string[], link: string, ip?: string): boolean {
  return filters.some((filter) =>
    filter.includes("/") ? ip !== undefined && contains(filter, ip) : matchesGlob(filter, link),
  );
}

function isUsable({ address, scope, flags }: AddressStatus): boolean {
  const unsettled = flags.includes("tentative") || flags.includes("dadfailed");
  return scope === "global" && !unsettled && !isLinkLocal(ipOf(address));
}

/** The usable addresses on NICs, on the links above them and on what `INCLUDE` names, VIPs among them. */
function heldAddresses(
  snapshot: Snapshot,
  settings: Settings,
  known: KnownAddresses,
  owners: ReadonlyMap<string, LinkStatus>,
): ReportedAddress[] {
  const originOf = addressOrigins(snapshot, known);
  const held = new Map<string, ReportedAddress>();
  for (const status of snapshot.addresses) {
    const onNic = owners.has(status.link);
    const ip = ipOf(status.address);
    if (!(onNic || selects(settings.include, status.link, ip)) || !isUsable(status)) continue;
    const found = originOf(status);
    if (found === "removed") continue;
    const origin = found !== "foreign" ? found : onNic ? "vip" : "static";
    if (held.has(ip) && (origin === "vip" || !onNic)) continue;
    held.set(ip, { ip, prefix: prefixOf(status.address), family: familyOf(ip), origin, link: status.link });
  }
  return [...held.values()];
}

/** VIPs last; otherwise IPv4 first, then by origin, the link's default route, the metadata's and the kernel's order. */
function bestFirst(snapshot: Snapshot, known: KnownAddresses): (a: ReportedAddress, b: ReportedAddress) => number {
  const defaults = snapshot.routes.filter((route) => route.table === "main" && route.to.endsWith("/0"));
  const rank = (address: ReportedAddress): number[] => [
    Number(address.origin === "vip"),
    address.family,
    ORIGIN_ORDER.indexOf(address.origin),
    known.metadata.indexOf(address.ip),
    Math.min(
      2 ** 32,
      ...defaults
        .filter((route) => route.link === address.link && familyOf(route.to) === address.family)
        .map((route) => route.metric),
    ),
    snapshot.links.findIndex((link) => link.name === address.link),
  ];
  const ranks = new Map<ReportedAddress, number[]>();
  const rankOf = (address: ReportedAddress): number[] => {
    if (!ranks.has(address)) ranks.set(address, rank(address));
    return ranks.get(address) ?? [];
  };
  return (a, b) => {
    const other = rankOf(b);
    const difference = rankOf(a)
      .map((value, index) => value - (other[index] ?? 0))
      .find((value) => value !== 0);
    return difference ?? (a.ip < b.ip ? -1 : 1);
  };
}

function groupByNic(
  addresses: readonly ReportedAddress[],
  links: readonly LinkStatus[],
  settings: Settings,
  owners: ReadonlyMap<string, LinkStatus>,
): ReportedNic[] {
  // Keyed by MAC, because CAPV and KubeVirt let a later entry with the same MAC erase an earlier one.
  const nics = new Map<string, { name: string; mac: string; addresses: ReportedAddress[] }>();
  const entryOf = (name: string, link: LinkStatus | undefined) => {
    const mac = (link && ownMac(link)) ?? NO_MAC;
    const entry = nics.get(mac) ?? { name, mac, addresses: [] };
    nics.set(mac, entry);
    return entry;
  };
  for (const address of addresses) {
    const link = owners.get(address.link) ?? links.find(({ name }) => name === address.link);
    entryOf(link?.name ?? address.link, link).addresses.push(address);
  }
  for (const link of links) {
    if (isPhysical(link) && !selects(settings.exclude, link.name)) entryOf(link.name, link);
  }
  return [...nics.values()];
}

function reportedRoutes(
  snapshot: Snapshot,
  nics: readonly ReportedNic[],
  owners: ReadonlyMap<string, LinkStatus>,
): ReportedRoute[] {
  const names = new Set(nics.map((nic) => nic.name));
  const routes: ReportedRoute[] = [];
  for (const { to, via, link, table, metric } of snapshot.routes) {
    const nic = owners.get(link)?.name ?? link;
    if (table !== "main" || !names.has(nic) || isLinkLocal(to) || to.startsWith("ff")) continue;
    routes.push({ to, via, nic, metric });
  }
  const group = (route: ReportedRoute) => (route.to.endsWith("/0") ? 0 : 10) + familyOf(route.to);
  // The kernel adds a route to each IPv6 /128 that it holds, which would give a VIP away.
  const ownRoutes = new Set(snapshot.addresses.map(({ address }) => address).filter((cidr) => cidr.endsWith("/128")));
  return routes
    .filter((route) => !ownRoutes.has(route.to))
    .sort((a, b) => group(a) - group(b) || a.metric - b.metric || (a.to < b.to ? -1 : Number(a.to > b.to)));
}
