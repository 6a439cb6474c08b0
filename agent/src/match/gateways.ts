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
  const holderOf = (gateway: Ip) => [...holdersOf(gateway)].find((link) => !inVrf.has(link));
  const isStray = (link: MatchedLink, { via, onLink }: Route) =>
    via !== undefined && !onLink && !/^fe[89ab].:/.test(via) && !holds(link, via);
  const isPlaceholder = (link: MatchedLink, route: Route) =>
    route.to === "0.0.0.0/0" && route.via?.startsWith("169.254.") && isStray(link, route);

  const withDefault = links.find(
    (link) =>
      !inVrf.has(link) &&
      ((link.dhcp4 && link.dhcp4.useRoutes !== false) ||
        link.routes.some(
          (route) => route.to === "0.0.0.0/0" && route.table === undefined && !isPlaceholder(link, route),
        )),
  );
  const leased = new Map(
    [...carriers].map(([link, all]) => [
      link,
      { 4: all.some(({ dhcp4 }) => dhcp4), 6: all.some(({ dhcp6, acceptRa }) => dhcp6 ?? acceptRa) },
    ]),
  );
  /** The subnet of a lease is not known yet, and the gateway is most likely in it. */
  const mayHold = (link: MatchedLink, gateway: Ip) => leased.get(link)?.[familyOf(gateway)] === true;
  const homesBy = (reaches: typeof holds) =>
    new Map(
      links
        .filter((link) => !inVrf.has(link))
        .flatMap((link) =>
          link.routes.filter(({ via }) => via && reaches(link, via)).map((route) => [JSON.stringify(route), link]),
        ),
    );
  const [homes, likelyHomes] = [homesBy(holds), homesBy(mayHold)];

  return links.map((link) => {
    const routesSetElsewhere: Route[] = [];
    const routes = link.routes.flatMap((route) => {
      if (route.via === undefined || !isStray(link, route)) return route;
      // CAPMOX demands a gateway for every pool, so its users write this one to mean none.
      if (withDefault && isPlaceholder(link, route)) {
        warn(
          link,
          `the gateway ${route.via} is taken to mean none, as ${withDefault.name} has a default route; set on-link to use it`,
        );
        return [];
      }
      // CAPV copies a VM's routes to every NIC. A link route here would draw the gateway away from its own subnet.
      const key = JSON.stringify(route);
      const isLikely = mayHold(link, route.via);
      const home = homes.get(key) ?? (isLikely ? undefined : likelyHomes.get(key));
      if (home && !inVrf.has(link)) {
        warn(link, `the route to ${route.to} is set on ${home.name} only, which reaches the gateway ${route.via}`);
        routesSetElsewhere.push(route);
        return [];
      }
      if (isLikely) return route;
      const holder = route.table === undefined && !inVrf.has(link) ? holderOf(route.via) : undefined;
      if (holder === undefined) return { ...route, onLink: true };
      warn(
        link,
        `the gateway ${route.via} is in a subnet of ${holder.name}, so the route to ${route.to} goes through that link`,
      );
      return route;
    });
    return { ...link, routes: withoutRepeats(routes), ...(routesSetElsewhere.length > 0 && { routesSetElsewhere }) };
  });
}

/** A route may be stated twice, as `gateway4` and under `routes`, and only once with `on-link`. */
function withoutRepeats(routes: readonly Route[]): Route[] {
  const kept = new Map<string, Route>();
  for (const route of routes) {
    const key = JSON.stringify({ ...route, onLink: undefined });
    if (!kept.get(key)?.onLink) kept.set(key, route);
  }
  return [...kept.values()];
}
