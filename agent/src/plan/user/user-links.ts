import {
  type Cidr,
  defaultRoute,
  type Family,
  familyOf,
  hostCidr,
  type Ip,
  ipOf,
  networkOf,
  parseCidr,
  parseIp,
} from "../../model/address.ts";
import { MAIN_TABLE, type Route } from "../../model/intent.ts";
import {
  documentOfKind,
  documentsOfKind,
  flagAt,
  kindOf,
  listAt,
  MAIN,
  textAt,
  type Value,
  valueAt,
} from "../config/config-values.ts";
import { vlanKey } from "../items.ts";
import type { LinkResolver } from "./link-resolver.ts";

/** The documents that define a link. */
export const LINK_KINDS = ["Link", "Bond", "Bridge", "VLAN", "DummyLink", "Wireguard", "VRF", "Veth"].map(
  (name) => `${name}Config`,
);
const DHCP_KINDS = ["DHCPv4Config", "DHCPv6Config"];

/** One link or DHCP document stops Talos's default DHCP on every NIC. */
export function stopsDefaultDhcp(documents: readonly Value[]): boolean {
  return documentsOfKind(documents, ...LINK_KINDS, ...DHCP_KINDS).length > 0;
}

type Exclusion = "ignored" | "down" | "virtual";

/** Completes "the machine config". */
export function describeExclusion(exclusion: Exclusion, link: string): string {
  return { ignored: `ignores ${link}`, down: `keeps ${link} down`, virtual: `defines ${link}` }[exclusion];
}

export interface UserDhcp {
  /** It has options that a second client definition would override. */
  readonly tuned: boolean;
  readonly metric?: number;
  readonly ignoresRoutes?: boolean;
  readonly ignoresHostname?: boolean;
  /** It sends a client identifier, as only a document can make it. */
  readonly hasIdentifier?: boolean;
}

/** What a config says about one link. */
export interface UserLink {
  /** Why the link can carry nothing of ours. */
  exclusion?: Exclusion;
  /** The config makes this bond, bridge, VLAN or VRF, under this name. */
  definedAs?: string;
  /** The config makes this VLAN in its parent's entry, where ours would merge with it. */
  isListedVlan?: boolean;
  /** The bond, bridge or VRF that the config puts it in. */
  master?: { readonly name: string; readonly kind: string };
  mtu?: number;
  /** A later item for this VLAN has no MTU, and Talos lets it replace the earlier one's. */
  isMtuCancelled?: boolean;
  /** An entry says `dhcp: false`. */
  isDhcpOff?: boolean;
  readonly addresses: Cidr[];
  readonly routes: Route[];
  readonly dhcp: Map<Family, UserDhcp>;
}

/** An entry or a document that selects no link, and so sets nothing. */
export interface IdleEntry {
  /** Such as `interface: eth0`. */
  readonly label: string;
  readonly addresses: readonly Cidr[];
  /**
   * Talos still makes specs for these routes. Each would replace a route of ours that has the same gateway and metric.
   */
  readonly routes: readonly Route[];
}

export interface UserLinks {
  /** By kernel name. A VLAN is found under `vlanKey` too. */
  readonly links: ReadonlyMap<string, Readonly<UserLink>>;
  readonly addresses: ReadonlySet<Ip>;
  readonly idle: readonly IdleEntry[];
}

export const NO_USER_LINKS: UserLinks = { links: new Map(), addresses: new Set(), idle: [] };

/** Collects what `documents` set on each link. */
export function readUserLinks(documents: readonly Value[], resolver: LinkResolver): UserLinks {
  const links = new Map<string, UserLink>();
  const addresses = new Set<Ip>();
  const idle: IdleEntry[] = [];
  const entries = listAt(documentOfKind(documents, MAIN), "machine", "network", "interfaces");
  const linkDocuments = documentsOfKind(documents, ...LINK_KINDS);
  const exists = existenceIn(entries, linkDocuments, resolver);
  const named = (name: string) => [resolver.byName(name)].filter(exists);
  const linkOf = (name: string): UserLink => {
    const link = links.get(name) ?? { addresses: [], routes: [], dhcp: new Map() };
    links.set(name, link);
    return link;
  };
  const mark = (names: readonly string[], facts: Partial<UserLink>) => {
    for (const name of names) Object.assign(linkOf(name), facts);
  };

  /** The fields that v1alpha1 entries, their VLANs and the link documents have in common. */
  const readCommon = (names: readonly string[], value: Value, label: string) => {
    const given = [...listAt(value, "addresses"), valueAt(value, "cidr")].flatMap((found) => addressOf(found) ?? []);
    const routes = listAt(value, "routes").map(routeOf);
    if (names.length === 0 && !resolver.isGuessing) return void idle.push({ label, addresses: given, routes });
    for (const address of given) addresses.add(ipOf(address));
    for (const link of names.map(linkOf)) {
      link.addresses.push(...given);
      link.routes.push(...routes);
      const mtu = Number(textAt(value, "mtu"));
      if (mtu > 0) Object.assign(link, { mtu, isMtuCancelled: false });
      if (flagAt(value, "dhcp") === false) link.isDhcpOff = true;
      if (!flagAt(value, "dhcp")) continue;
      const options = valueAt(value, "dhcpOptions");
      const metric = Number(textAt(options, "routeMetric")) || undefined;
      const dhcp = { tuned: metric !== undefined || textAt(options, "duidv6") !== "", metric };
      if (flagAt(options, "ipv4") ?? true) link.dhcp.set(4, dhcp);
      if (flagAt(options, "ipv6")) link.dhcp.set(6, dhcp);
    }
  };

  for (const entry of entries) {
    const [given, selector] = [textAt(entry, "interface"), valueAt(entry, "deviceSelector")];
    const names = given === "" ? resolver.bySelector(selector) : named(given);
    const label = given === "" ? `deviceSelector: ${JSON.stringify(selector)}` : `interface: ${given}`;
    const name = names[0] ?? given;
    readCommon(names, entry, label);
    if (flagAt(entry, "ignore")) mark(names, { exclusion: "ignored" });
    if (flagAt(entry, "dummy") || valueAt(entry, "wireguard")) mark(names, { exclusion: "virtual" });
    const bridge = textAt(entry, "bridgePort", "master");
    if (bridge !== "") mark(names, { master: { name: bridge, kind: "bridge" } });
    for (const kind of ["bond", "bridge"].filter((key) => valueAt(entry, key))) {
      mark(names, { definedAs: name });
      mark(membersOf(valueAt(entry, kind), resolver).filter(exists), { master: { name, kind } });
    }
    for (const vlan of listAt(entry, "vlans")) {
      const id = textAt(vlan, "vlanId");
      // Talos names the VLAN after the alias or the alternative name, if the entry gives one.
      const ownName = given === name || given === "" ? undefined : resolver.vlanName(given, id);
      const keys = [...names.map((parent) => vlanKey(parent, id)), ...(ownName ? [ownName] : [])];
      mark(keys, { isListedVlan: true, isMtuCancelled: true, ...(ownName && { definedAs: ownName }) });
      readCommon(keys, vlan, label);
    }
  }

  for (const document of linkDocuments) {
    const name = textAt(document, "name");
    const kind = kindOf(document).replace("Config", "").toLowerCase();
    const parents = kind === "vlan" ? named(textAt(document, "parent")) : [];
    const names = [
      ...new Set([...named(name), ...parents.map((parent) => vlanKey(parent, textAt(document, "vlanID")))]),
    ];
    readCommon(names, document, `${kindOf(document)} ${name}`);
    if (flagAt(document, "up") === false) mark(names, { exclusion: "down" });
    if (kind !== "link") mark(names, { definedAs: name });
    mark(membersOf(document, resolver).filter(exists), { master: { name, kind } });
  }

  for (const document of documentsOfKind(documents, ...DHCP_KINDS)) {
    const dhcp = {
      tuned: true,
      metric: Number(textAt(document, "routeMetric")) || undefined,
      ignoresRoutes: flagAt(document, "ignoreRoutes"),
      ignoresHostname: flagAt(document, "ignoreHostname"),
      hasIdentifier: textAt(document, "clientIdentifier") !== "none",
    };
    for (const name of named(textAt(document, "name")))
      linkOf(name).dhcp.set(kindOf(document) === "DHCPv4Config" ? 4 : 6, dhcp);
  }
  return { links, addresses, idle };
}

/** Of an entry's `bond` or `bridge`, or of a document. */
function membersOf(group: Value, resolver: LinkResolver): string[] {
  return [
    ...[...listAt(group, "interfaces"), ...listAt(group, "links")].map((name) => resolver.byName(String(name))),
    ...listAt(group, "deviceSelectors").flatMap((selector) => resolver.bySelector(selector)),
  ];
}

/** Whether a link can carry anything: the machine has it, or the config makes it of links that the machine has. */
function existenceIn(entries: readonly Value[], documents: readonly Value[], resolver: LinkResolver) {
  /** By name, the links of which one has to exist. Undefined for a link that needs none. */
  const made = new Map<string, readonly string[] | undefined>();
  for (const entry of entries) {
    const given = textAt(entry, "interface");
    const bond = valueAt(entry, "bond");
    if (bond) made.set(given, membersOf(bond, resolver));
    if (valueAt(entry, "bridge") || valueAt(entry, "wireguard") || flagAt(entry, "dummy")) made.set(given, undefined);
    const parents = given === "" ? resolver.bySelector(valueAt(entry, "deviceSelector")) : [given];
    for (const parent of parents) {
      for (const vlan of listAt(entry, "vlans"))
        made.set(resolver.vlanName(parent, textAt(vlan, "vlanId")), [resolver.byName(parent)]);
    }
  }
  for (const document of documents.filter((found) => kindOf(found) !== "LinkConfig")) {
    const parent = textAt(document, "parent");
    const members = kindOf(document) === "BondConfig" ? membersOf(document, resolver) : undefined;
    made.set(textAt(document, "name"), parent === "" ? members : [resolver.byName(parent)]);
  }
  const exists = (name: string, depth: number): boolean =>
    made.has(name) && !resolver.isGuessing
      ? depth < 8 && (made.get(name)?.some((lower) => exists(lower, depth + 1)) ?? true)
      : resolver.exists(name);
  return (name: string) => exists(name, 0);
}

/** Talos takes an address without a prefix length as a host's. */
function addressOf(value: Value): Cidr | undefined {
  const text = textAt(value) || textAt(value, "address");
  const ip = parseIp(text);
  return ip === undefined ? parseCidr(text) : hostCidr(ip);
}

function routeOf(route: Value): Route {
  const destination = parseCidr(textAt(route, "network") || textAt(route, "destination"));
  const table = Number(textAt(route, "table"));
  return {
    to: destination === undefined ? defaultRoute(familyOf(textAt(route, "gateway"))) : networkOf(destination),
    via: parseIp(textAt(route, "gateway")),
    metric: Number(textAt(route, "metric")) || undefined,
    table: table && table !== MAIN_TABLE ? table : undefined,
  };
}
