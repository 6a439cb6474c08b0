import { contains, familyOf, hostCidr, isLinkLocal, networkOf, prefixOf } from "../../model/address.ts";
import type { MatchedLink, Route } from "../../model/intent.ts";
import { vrfLinks } from "../../model/link-graph.ts";
import { indexSubnets } from "../../model/subnet-index.ts";
import type { WantedLink } from "../../model/wanted.ts";
import type { UserLinks } from "../user/user-links.ts";

// The kernel takes a route only on a link that reaches its gateway, and Talos has no on-link flag.

function outsideVrfs<Link extends MatchedLink>(links: readonly Link[]): Link[] {
  const inVrf = vrfLinks(links);
  return links.filter(({ name }) => !inVrf.has(name));
}

/** Moves a route whose gateway only another link reaches to that link, unless that has the route already. */
export function withRoutesAtGateways(links: readonly MatchedLink[]): MatchedLink[] {
  const main = outsideVrfs(links);
  const holdersOf = indexSubnets(main, (link) => link.addresses);
  const keyOf = (link: MatchedLink, { to, via, table }: Route) => `${link.name} ${table} ${to} ${via}`;
  const known = new Set(main.flatMap((link) => link.routes.map((route) => keyOf(link, route))));
  const routes = new Map(main.map((link) => [link, [] as Route[]]));
  for (const link of main) {
    for (const route of link.routes) {
      const { via, onLink, table } = route;
      const mayLease = familyOf(route.to) === 4 ? link.dhcp4 : (link.dhcp6 ?? link.acceptRa);
      const isSettled =
        via === undefined || onLink || table !== undefined || mayLease || (familyOf(via) === 6 && isLinkLocal(via));
      const [home = link] = isSettled || holdersOf(via).has(link) ? [] : holdersOf(via);
      if (home === link || !known.has(keyOf(home, route))) routes.get(home)?.push(route);
      known.add(keyOf(home, route));
    }
  }
  return links.map((link) => ({ ...link, routes: routes.get(link) ?? link.routes }));
}

/** Adds the link routes that on-link gateways need. */
export function withLinkRoutes(links: readonly WantedLink[], user: UserLinks): WantedLink[] {
  const subnets = [...outsideVrfs(links), ...user.links.values()].flatMap(({ addresses }) => addresses);
  const subnetsWith = indexSubnets(subnets, (subnet) => [subnet]);
  return links.map((link) => {
    const present = new Set(
      link.routes.filter(({ via }) => via === undefined).map(({ table, to }) => `${table} ${to}`),
    );
    const added: Route[] = [];
    for (const { via, onLink, table } of link.routes) {
      if (via === undefined || !onLink || link.addresses.some((subnet) => contains(subnet, via))) continue;
      // A route to the gateway alone would draw it away from another link's subnet. One to that whole subnet does not,
      // as the kernel's own has a lower metric.
      const isShared = table === undefined && !isLinkLocal(via);
      const [subnet] = isShared ? [...subnetsWith(via)].sort((a, b) => prefixOf(a) - prefixOf(b)) : [];
      const to = subnet === undefined ? hostCidr(via) : networkOf(subnet);
      if (!present.has(`${table} ${to}`)) added.push({ to, table });
      present.add(`${table} ${to}`);
    }
    return { ...link, routes: [...added, ...link.routes] };
  });
}
