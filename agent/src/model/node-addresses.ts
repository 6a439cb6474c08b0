import { contains, familyOf, type Ip, ipOf, isLinkLocal, prefixOf } from "./address.ts";
import { addressOrigins, type KnownAddresses } from "./address-origin.ts";
import { matchesGlob } from "./glob.ts";
import { linkOwners } from "./link-owners.ts";
import type { ReportedAddress } from "./report.ts";
import type { Settings } from "./settings.ts";
import type { AddressStatus, LinkStatus, Snapshot } from "./snapshot.ts";

const ORIGIN_ORDER: readonly ReportedAddress["origin"][] = ["metadata", "static", "dhcp", "slaac", "vip"];

/** The addresses that count as the node's, best first, and the VIPs that it holds. Both flows go by these. */
export function nodeAddresses(
  snapshot: Snapshot,
  settings: Settings,
  known: KnownAddresses,
  owners: ReadonlyMap<string, LinkStatus> = linkOwners(snapshot.links),
): { readonly reported: ReportedAddress[]; readonly vips: Ip[] } {
  const held = heldAddresses(snapshot, settings, known, owners);
  return {
    reported: held
      .filter((address) => address.origin !== "vip" || settings.reportVip)
      .filter((address) => !selects(settings.exclude, address.link, address.ip))
      .filter((address) => !selects(settings.exclude, owners.get(address.link)?.name ?? address.link))
      .sort(bestFirst(snapshot, known)),
    vips: held.filter((address) => address.origin === "vip").map((address) => address.ip),
  };
}

export function selects(filters: readonly string[], link: string, ip?: string): boolean {
  return filters.some((filter) =>
    filter.includes("/") ? ip !== undefined && contains(filter, ip) : matchesGlob(filter, link),
  );
}

export function isUsable({ address, scope, flags }: AddressStatus): boolean {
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
  const places = new Map(snapshot.links.map(({ name }, place) => [name, place]));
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
    places.get(address.link) ?? -1,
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
