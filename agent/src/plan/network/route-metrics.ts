import { contains, defaultRoute, familyOf, hostCidr } from "../../model/address.ts";
import type { Route } from "../../model/intent.ts";
import type { WantedLink } from "../../model/wanted.ts";

/** The metrics of Talos's own metadata readers. With the same ones, its routes and ours collapse into one. */
const PLATFORM_METRIC = { 4: 1024, 6: 2048 } as const;
/** What a route without a metric has under cloud-init: the kernel's default. */
const KERNEL_METRIC = { 4: 0, 6: 1024 } as const;

/** Adds the link routes that on-link gateways need, as Talos has no such flag, and gives every route a metric. */
export function completeRoutes(given: readonly WantedLink[]): WantedLink[] {
  const links = given.map((link) => ({ ...link, routes: [...gatewayRoutes(link), ...link.routes] }));
  const keyOf = (route: Route) => `${route.table} ${route.to}`;
  const dhcpKey = keyOf({ to: defaultRoute(4) });

  const taken = new Map<string, Set<number>>();
  const takenFor = (key: string) => taken.get(key) ?? taken.set(key, new Set()).get(key) ?? new Set<number>();
  for (const link of links) {
    for (const route of link.routes) if (route.metric) takenFor(keyOf(route)).add(route.metric);
    if (link.dhcp4?.routeMetric) takenFor(dhcpKey).add(link.dhcp4.routeMetric);
  }
  const stated = new Map([...taken].map(([key, metrics]) => [key, [...metrics].sort((a, b) => a - b)]));
  const nextFree = new Map<string, number>();
  /** Ties go to the earlier link: left to the kernel, they would be decided by the order in which links come up. */
  const firstFree = (key: string, from: number): number => {
    let metric = Math.max(from, nextFree.get(key) ?? 0);
    while (takenFor(key).has(metric)) metric++;
    nextFree.set(key, metric + 1);
    return metric;
  };
  const metricOf = (route: Route): number => {
    const family = familyOf(route.to);
    // A route without a metric must still beat the routes that it would beat under cloud-init.
    const rival =
      stated.get(keyOf(route))?.find((metric) => metric > KERNEL_METRIC[family]) ?? Number.POSITIVE_INFINITY;
    if (rival === 1) return 1;
    return firstFree(keyOf(route), rival > PLATFORM_METRIC[family] ? PLATFORM_METRIC[family] : Math.ceil(rival / 2));
  };

  return links
    .map((link) => ({
      ...link,
      routes: link.routes.map((route) => ({ ...route, metric: route.metric || metricOf(route) })),
    }))
    .map((link) => {
      if (link.dhcp4 === undefined || link.dhcp4.routeMetric) return link;
      const metric = firstFree(dhcpKey, PLATFORM_METRIC[4]);
      return { ...link, dhcp4: { ...link.dhcp4, routeMetric: metric === PLATFORM_METRIC[4] ? undefined : metric } };
    });
}

function gatewayRoutes(link: WantedLink): Route[] {
  const present = new Set(
    link.routes.filter((route) => route.via === undefined).map((route) => `${route.table} ${route.to}`),
  );
  const routes: Route[] = [];
  for (const { via, onLink, table } of link.routes) {
    if (via === undefined || !onLink || link.addresses.some((subnet) => contains(subnet, via))) continue;
    const to = hostCidr(via);
    if (!present.has(`${table} ${to}`)) routes.push({ to, table });
    present.add(`${table} ${to}`);
  }
  return routes;
}
