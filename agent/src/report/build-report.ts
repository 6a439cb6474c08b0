import { familyOf, isLinkLocal } from "../model/address.ts";
import type { KnownAddresses } from "../model/address-origin.ts";
import { linkOwners } from "../model/link-owners.ts";
import { nodeAddresses, selects } from "../model/node-addresses.ts";
import type { GuestReport, ReportedAddress, ReportedNic, ReportedRoute } from "../model/report.ts";
import type { Settings } from "../model/settings.ts";
import { isPhysical, type LinkStatus, ownMac, type Snapshot } from "../model/snapshot.ts";

const NO_MAC = "00:00:00:00:00:00";

/** Decides what the hypervisor is told. */
export function buildReport(snapshot: Snapshot, settings: Settings, known: KnownAddresses): GuestReport {
  const owners = linkOwners(snapshot.links);
  const { reported: addresses, vips } = nodeAddresses(snapshot, settings, known, owners);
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
    vips,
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
