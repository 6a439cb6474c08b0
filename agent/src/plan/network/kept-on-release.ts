import { ipOf } from "../../model/address.ts";
import { staticAddresses, withLowerLinks } from "../../model/link-graph.ts";
import type { Wanted } from "../../model/wanted.ts";
import { isDefaultRoute } from "../machine.ts";

/** What a joined node keeps when it is released: its name, and what carries its first address and default routes. */
export function keptOnRelease(wanted: Wanted, pins: readonly string[]): Wanted {
  const first = [...staticAddresses(wanted.links).slice(0, 1), ...pins];
  const carriers = wanted.links.filter(
    ({ addresses, routes, dhcp4, dhcp6 }) =>
      addresses.some((address) => first.includes(ipOf(address))) ||
      routes.some(isDefaultRoute) ||
      [dhcp4, dhcp6].some((dhcp) => dhcp && dhcp.useRoutes !== false),
  );
  const needed = withLowerLinks(
    wanted.links,
    carriers.map(({ name }) => name),
  );
  if (needed.size === 0) return { hostname: wanted.hostname, links: [], nameservers: [], search: [], rules: [] };
  const links = wanted.links
    .filter(({ name }) => needed.has(name))
    .map((link) =>
      carriers.includes(link) ? link : { ...link, addresses: [], routes: [], dhcp4: undefined, dhcp6: undefined },
    );
  const tables = new Set(links.flatMap(({ routes }) => routes.map(({ table }) => table)));
  return { ...wanted, links, rules: wanted.rules.filter(({ table }) => tables.has(table)) };
}
