import { familyOf, type Ip } from "../model/address.ts";
import type { MatchedLink, Route } from "../model/intent.ts";
import { indexSubnets } from "../model/subnet-index.ts";

type Warn = (link: MatchedLink, reason: string) => void;

/** Drops the gateways that are not meant as such, and marks those that need a link route. */
export function settleGateways(links: readonly MatchedLink[], warn: Warn): MatchedLink[] {
  const byName = new Map(links.map((link) => [link.name, link]));
  const holdersOf = indexSubnets(links, (link) => link.addresses);
  const carriers = new Map(
    links.map((link) => [
      link,
      link.kind === "vrf" ? [link, ...link.members.flatMap((name) => byName.get(name) ?? [])] : [link],
    ]),
  );
  const inVrf = new Set([...carriers].flatMap(([link, all]) => (link.kind === "vrf" ? all : [])));

  function holds(link: MatchedLink, gateway: Ip): boolean {
    const holders = holdersOf(gateway);
    return holders.size > 0 && (carriers.get(link) ?? []).some((carrier) => holders.has(carrier));
  }
  const isStray = (link: MatchedLink, { via, onLink }: Route) =>
    via !== undefined && !onLink && !/^fe[89ab].:/.test(via) && !holds(link, via);
  const isPlaceholder = (link: MatchedLink, route: Route) =>
    route.to === "0.0.0.0/0" && route.via?.startsWith("169.254.") && isStray(link, route);

  const withDefault = links.filter(
    (link) =>
      !inVrf.has(link) &&
      ((link.dhcp4 && link.dhcp4.useRoutes !== false) ||
        link.routes.some(
          (route) => route.to.endsWith("/0") && route.table === undefined && !isPlaceholder(link, route),
        )),
  );
  const homes = new Map<string, MatchedLink>();
  for (const link of links) {
    if (inVrf.has(link)) continue;
    for (const route of link.routes) if (route.via && holds(link, route.via)) homes.set(JSON.stringify(route), link);
  }

  return links.map((link) => {
    const leases = (family: "dhcp4" | "dhcp6") => carriers.get(link)?.some((carrier) => carrier[family]);
    // The subnet of a lease is not known yet, and the gateway is most likely in it.
    const dynamic = { 4: leases("dhcp4"), 6: leases("dhcp6") || link.acceptRa };
    const other = withDefault.find((candidate) => candidate !== link);
    const routes = link.routes.flatMap((route) => {
      if (route.via === undefined || !isStray(link, route)) return route;
      // CAPMOX demands a gateway for every pool, so its users write this one to mean none.
      if (other && isPlaceholder(link, route)) {
        warn(
          link,
          `the gateway ${route.via} is taken to mean none, as ${other.name} has a default route; set on-link to use it`,
        );
        return [];
      }
      // CAPV copies a VM's routes to every NIC. A link route here would draw the gateway away from its own subnet.
      const home = inVrf.has(link) ? undefined : homes.get(JSON.stringify(route));
      if (home) {
        warn(link, `the route to ${route.to} is set on ${home.name} only, whose subnet holds the gateway ${route.via}`);
        return [];
      }
      return dynamic[familyOf(route.via)] ? route : { ...route, onLink: true };
    });
    return { ...link, routes };
  });
}
