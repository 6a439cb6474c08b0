import { type Cidr, type Family, familyOf, type Ip } from "../../model/address.ts";
import type { Dhcp, EthernetIntent, Route, RoutingRule, VirtualLink } from "../../model/intent.ts";
import { LIMITS } from "../../model/limits.ts";
import { quoteName } from "../../model/quote.ts";
import { type Field, fail, leaveOut, textOf, warn, wordsOf } from "../document/field.ts";
import { domainNameOf, ipAddressOf } from "../document/values.ts";

// What the readers of all network dialects fill in. finish-network.ts checks it as a whole.

export interface LinkDraft {
  readonly id: string;
  readonly at: Field;
  shape: EthernetIntent | VirtualLink;
  readonly addresses: Set<Cidr>;
  readonly routes: Route[];
  dhcp4?: Dhcp;
  dhcp6?: Dhcp;
  acceptRa?: boolean;
  mtu?: number;
  unnamed?: boolean;
  /** The MAC that the link is asked to take. */
  newMac?: Field;
}

export interface NetworkDraft {
  /** The metadata lists its links, even if as an empty list. Otherwise it says nothing about the network. */
  isStated: boolean;
  readonly links: Map<string, LinkDraft>;
  /** The ids of links that the metadata defines and the agent does not set up. */
  readonly skipped: Set<string>;
  /** Routes that name no link. */
  readonly looseRoutes: { readonly route: Route; readonly at: Field }[];
  readonly rules: RoutingRule[];
  readonly nameservers: Set<Ip>;
  /** Each domain as first written, under its lower-case form. */
  readonly search: Map<string, string>;
  routeCount: number;
}

export function emptyNetworkDraft(): NetworkDraft {
  return {
    isStated: false,
    links: new Map(),
    skipped: new Set(),
    looseRoutes: [],
    rules: [],
    nameservers: new Set(),
    search: new Map(),
    routeCount: 0,
  };
}

export function addLink(network: NetworkDraft, id: string, at: Field, shape: LinkDraft["shape"]): LinkDraft {
  const earlier = network.links.get(id);
  if (earlier) fail(at, `the link ${quoteName(id)} is defined twice, first on line ${earlier.at.line}`);
  if (network.links.size === LIMITS.links) fail(at, "it is past the limit of 1,024 links");
  const link: LinkDraft = { id, at, shape, addresses: new Set(), routes: [] };
  network.links.set(id, link);
  return link;
}

export function skipLink(network: NetworkDraft, id: string, at: Field, what: string): void {
  network.skipped.add(id);
  leaveOut(at, `the agent does not set up ${what}`);
}

/** Adds a route to a link or, without one, to whichever link turns out to reach its gateway. */
export function addRoute(network: NetworkDraft, link: LinkDraft | undefined, route: Route, at: Field): void {
  if (++network.routeCount > LIMITS.routes) fail(at, "it is past the limit of 10,000 routes");
  for (const ip of [route.via, route.from]) {
    if (ip !== undefined && familyOf(ip) !== familyOf(route.to)) {
      fail(at, `the IPv${familyOf(route.to)} route to ${route.to} cannot use the IPv${familyOf(ip)} address ${ip}`);
    }
  }
  if (link) link.routes.push(route);
  else network.looseRoutes.push({ route, at });
}

/** Talos has one resolver configuration, so the servers and domains of all links are merged. */
export function addDns(network: NetworkDraft, servers: Field | undefined, domains: Field | undefined): void {
  for (const server of wordsOf(servers)) {
    if (/^fe80:[\da-f:]+%/i.test(textOf(server))) warn(server, "has no effect: Talos takes no name server with a zone");
    else network.nameservers.add(ipAddressOf(server));
  }
  for (const domain of wordsOf(domains)) {
    const text = textOf(domain);
    if (text.startsWith("~")) warn(domain, "a routing-only domain has no effect on Talos");
    if (text.startsWith("~") || text === ".") continue;
    const name = domainNameOf(domain, "a domain name");
    if (name && !network.search.has(name.toLowerCase())) network.search.set(name.toLowerCase(), name);
  }
}

export function hasFamily(link: LinkDraft, family: Family): boolean {
  if (family === 4 ? link.dhcp4 : (link.dhcp6 ?? link.acceptRa)) return true;
  for (const address of link.addresses) if (familyOf(address) === family) return true;
  return false;
}
