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
  hasMtu: boolean;
  readonly addresses: Cidr[];
  readonly routes: Route[];
  readonly dhcp: Map<Family, UserDhcp>;
}

export interface UserLinks {
  /** By kernel name. A VLAN is found under `vlanKey` too. */
  readonly links: ReadonlyMap<string, Readonly<UserLink>>;
  readonly addresses: ReadonlySet<Ip>;
}

/** Collects what `documents` set on each link. */
export function readUserLinks(documents: readonly Value[], resolver: LinkResolver): UserLinks {
  const links = new Map<string, UserLink>();
  const addresses = new Set<Ip>();
  const linkOf = (name: string): UserLink => {
    const link = links.get(name) ?? { hasMtu: false, addresses: [], routes: [], dhcp: new Map() };
    links.set(name, link);
    return link;
  };
  const mark = (names: readonly string[], facts: Partial<UserLink>) => {
    for (const name of names) Object.assign(linkOf(name), facts);
  };
  const membersOf = (value: Value, key: string) => listAt(value, key).flatMap((name) => resolver.byName(String(name)));

  /** The fields that v1alpha1 entries, their VLANs and the link documents have in common. */
  const readCommon = (names: readonly string[], value: Value) => {
    const given = [...listAt(value, "addresses"), valueAt(value, "cidr")].flatMap((found) => addressOf(found) ?? []);
    for (const address of given) addresses.add(ipOf(address));
    for (const link of names.map(linkOf)) {
      link.addresses.push(...given);
      link.routes.push(...listAt(value, "routes").map(routeOf));
      link.hasMtu ||= Number(textAt(value, "mtu")) > 0;
      if (!flagAt(value, "dhcp")) continue;
      const options = valueAt(value, "dhcpOptions");
      const metric = Number(textAt(options, "routeMetric")) || undefined;
      const dhcp = { tuned: metric !== undefined || textAt(options, "duidv6") !== "", metric };
      if (flagAt(options, "ipv4") ?? true) link.dhcp.set(4, dhcp);
      if (flagAt(options, "ipv6")) link.dhcp.set(6, dhcp);
    }
  };

  for (const entry of listAt(documentOfKind(documents, MAIN), "machine", "network", "interfaces")) {
    const given = textAt(entry, "interface");
    const names = given === "" ? resolver.bySelector(valueAt(entry, "deviceSelector")) : resolver.byName(given);
    const name = names[0] ?? given;
    readCommon(names, entry);
    if (flagAt(entry, "ignore")) mark(names, { exclusion: "ignored" });
    if (flagAt(entry, "dummy") || valueAt(entry, "wireguard")) mark(names, { exclusion: "virtual" });
    const bridge = textAt(entry, "bridgePort", "master");
    if (bridge !== "") mark(names, { master: { name: bridge, kind: "bridge" } });
    for (const kind of ["bond", "bridge"]) {
      const group = valueAt(entry, kind);
      if (!group) continue;
      const selected = listAt(group, "deviceSelectors").flatMap((selector) => resolver.bySelector(selector));
      mark(names, { definedAs: name });
      mark([...membersOf(group, "interfaces"), ...selected], { master: { name, kind } });
    }
    for (const vlan of listAt(entry, "vlans")) {
      const keys = names.map((parent) => vlanKey(parent, textAt(vlan, "vlanId")));
      readCommon(keys, vlan);
      mark(keys, { isListedVlan: true });
    }
  }

  for (const document of documentsOfKind(documents, ...LINK_KINDS)) {
    const name = textAt(document, "name");
    const kind = kindOf(document).replace("Config", "").toLowerCase();
    const parents = kind === "vlan" ? resolver.byName(textAt(document, "parent")) : [];
    const vlans = parents.map((parent) => vlanKey(parent, textAt(document, "vlanID")));
    const names = [...new Set([...resolver.byName(name), ...vlans])];
    readCommon(names, document);
    if (flagAt(document, "up") === false) mark(names, { exclusion: "down" });
    if (kind !== "link") mark(names, { definedAs: name });
    mark(membersOf(document, "links"), { master: { name, kind } });
  }

  for (const document of documentsOfKind(documents, ...DHCP_KINDS)) {
    const metric = Number(textAt(document, "routeMetric")) || undefined;
    const dhcp = { tuned: true, metric, ignoresRoutes: flagAt(document, "ignoreRoutes") };
    for (const name of resolver.byName(textAt(document, "name"))) {
      linkOf(name).dhcp.set(kindOf(document) === "DHCPv4Config" ? 4 : 6, dhcp);
    }
  }
  return { links, addresses };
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
