import { contains } from "../../../model/address.ts";
import type { Intent, LinkIntent, MatchedIntent, MatchedLink, Route } from "../../../model/intent.ts";
import { listSome, quoteName } from "../../../model/quote.ts";
import type { LinkReading, Reading } from "./reading.ts";

/** The parts of the metadata that are not in Talos's reading of it. `matched` is `intent` on the machine's NICs. */
export function missedParts(reading: Reading, intent: Intent, matched: MatchedIntent): string[] {
  const { links = [], nameservers = [], search = [], rules = [] } = matched.network ?? {};
  const nics = new Set(links.map(({ name }) => name));
  const servers = nameservers.filter((server) => !reading.nameservers.has(server));
  const { hostname } = intent;
  const hasName = hostname?.toLowerCase() === reading.hostname?.toLowerCase().replace(/\.$/, "");
  return [
    hostname !== undefined && !hasName && `the host name ${hostname}`,
    ...(intent.network?.links ?? []).flatMap((link) => missedOfLink(reading, link, nics)),
    ...links.flatMap((link) => [
      ...link.addresses.filter((address) => !reading.addresses.has(address)).map((address) => `the address ${address}`),
      ...link.routes.map((route) => missedOfRoute(reading, route, link)),
    ]),
    servers.length > 0 && `the name servers ${listSome(servers)}`,
    search.length > 0 && `the search domains ${listSome(search)}`,
    rules.length > 0 && "the routing rules",
  ].filter((part) => typeof part === "string");
}

function missedOfLink(reading: Reading, link: LinkIntent, nics: ReadonlySet<string>): (string | false)[] {
  const what = `${link.kind === "ethernet" ? "NIC" : link.kind} ${quoteName(link.id)}`;
  const read = reading.links.get(link.id);
  if (read === undefined) {
    const why = reading.skipped.get(link.id);
    return [why === undefined ? `the ${what}` : `the ${what}, as ${why}`];
  }
  const name = read.name ?? link.id;
  const options = link.kind === "bond" ? Object.keys(link.options) : [];
  const unread = options.filter((option) => !read.bondOptions?.some((known) => known === option));
  const lacksParent = link.kind === "vlan" && read.namesParent === true && !nics.has(link.parent);
  return [
    link.kind === "ethernet" &&
      !read.hasMac &&
      !nics.has(name) &&
      `the ${what}, which it looks for by the name ${quoteName(name)}`,
    lacksParent && `the ${what}, whose parent it looks for by the name ${quoteName(link.parent)}`,
    unread.length > 0 && `${listSome(unread)} of the ${what}`,
    ...missedOfDhcp(read, link).map((part) => `${part} on the ${what}`),
    link.acceptRa === false && `accept-ra: false on the ${what}`,
  ];
}

function missedOfDhcp(read: LinkReading, link: LinkIntent): string[] {
  return (["dhcp4", "dhcp6"] as const).flatMap((key) => {
    const [dhcp, name] = [link[key], key === "dhcp4" ? "DHCPv4" : "DHCPv6"];
    if (dhcp === undefined) return [];
    if (!read.dhcp.has(key)) return [name];
    // The vmware platform takes the IPv6 metric only beside one for IPv4.
    const hasMetric = read.readsDhcpMetric && link.dhcp4?.routeMetric !== undefined;
    const unread = [
      dhcp.routeMetric !== undefined && !hasMetric && "route-metric",
      dhcp.useRoutes === false && "use-routes",
      dhcp.useDns === false && "use-dns",
      dhcp.useHostname === false && "use-hostname",
    ].filter(Boolean);
    return unread.length > 0 ? [`${unread.join(", ")} of ${name}`] : [];
  });
}

function missedOfRoute(reading: Reading, route: Route, link: MatchedLink): string | false {
  const { to, via } = route;
  const what = `the route to ${to}${via === undefined ? "" : ` via ${via}`}`;
  const alike = reading.routes.filter((read) => read.to === to && read.via === via);
  const read = alike.find(({ metric, table }) => metric === route.metric && table === route.table) ?? alike[0];
  if (read === undefined) return what;
  const isOffSubnet =
    via !== undefined &&
    route.onLink &&
    !contains("fe80::/10", via) &&
    !link.addresses.some((address) => contains(address, via));
  if (isOffSubnet && !read.onLink) return `${what}, whose gateway needs a link route`;
  const unread = (["metric", "table", "from", "mtu"] as const).filter((key) => route[key] && route[key] !== read[key]);
  return unread.length > 0 && `${unread.join(", ")} of ${what}`;
}
