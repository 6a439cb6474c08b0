import {
  type Cidr,
  defaultRoute,
  type Family,
  familyOf,
  type Ip,
  networkOf,
  parseCidr,
  parseIp,
} from "../../model/address.ts";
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
import type { LinkResolver } from "./link-resolver.ts";

/** The documents that define a link. One of these, or of DHCP_KINDS, stops default DHCP on every NIC. */
export const LINK_KINDS = ["Link", "Bond", "Bridge", "VLAN", "DummyLink", "Wireguard", "VRF", "Veth"].map(
  (name) => `${name}Config`,
);
export const DHCP_KINDS = ["DHCPv4Config", "DHCPv6Config"];

/** What the user's config says about one link. */
export interface UserLink {
  /** Why the agent must leave the link alone, if it must. */
  claim?: string;
  hasMtu: boolean;
  /** `tuned`: it has options that a second client definition would override. */
  readonly dhcp: Map<Family, { readonly tuned: boolean }>;
  /** The destinations of its routes in the main table. */
  readonly destinations: Set<Cidr>;
}

export interface UserLinks {
  /** By kernel name. A VLAN is found under `vlanKey` too. */
  readonly links: ReadonlyMap<string, Readonly<UserLink>>;
  readonly addresses: ReadonlySet<Ip>;
}

export function vlanKey(parent: string, id: number | string): string {
  return `${parent}.${id}`;
}

/** Collects what the config, without our own entries, sets on each link. */
export function readUserLinks(documents: readonly Value[], resolver: LinkResolver): UserLinks {
  const links = new Map<string, UserLink>();
  const addresses = new Set<Ip>();
  const linkOf = (name: string): UserLink => {
    const link = links.get(name) ?? { hasMtu: false, dhcp: new Map(), destinations: new Set() };
    links.set(name, link);
    return link;
  };
  const claim = (names: readonly string[], reason: string) => {
    for (const name of names) linkOf(name).claim ??= reason;
  };
  const membersOf = (value: Value, key: string) => listAt(value, key).flatMap((name) => resolver.byName(String(name)));

  /** The fields that v1alpha1 entries, their VLANs and the link documents have in common. */
  const readCommon = (names: readonly string[], value: Value) => {
    const given = [...listAt(value, "addresses"), valueAt(value, "cidr")]
      .map((address) => textAt(address) || textAt(address, "address"))
      .filter(Boolean);
    for (const address of given) addresses.add(parseIp(address.replace(/\/.*/, "")) ?? address);
    if (given.length > 0) claim(names, "gives it a static address");
    for (const link of names.map(linkOf)) {
      link.hasMtu ||= Number(textAt(value, "mtu")) > 0;
      for (const route of listAt(value, "routes")) {
        if (["", "main", "254"].includes(textAt(route, "table"))) link.destinations.add(destinationOf(route));
      }
      if (!flagAt(value, "dhcp")) continue;
      const options = valueAt(value, "dhcpOptions");
      const tuned = Number(textAt(options, "routeMetric")) > 0 || textAt(options, "duidv6") !== "";
      if (flagAt(options, "ipv4") ?? true) link.dhcp.set(4, { tuned });
      if (flagAt(options, "ipv6")) link.dhcp.set(6, { tuned });
    }
  };

  for (const entry of listAt(documentOfKind(documents, MAIN), "machine", "network", "interfaces")) {
    const name = textAt(entry, "interface");
    const names = name === "" ? resolver.bySelector(valueAt(entry, "deviceSelector")) : resolver.byName(name);
    readCommon(names, entry);
    if (flagAt(entry, "ignore")) claim(names, "ignores it");
    if (valueAt(entry, "bridgePort")) claim(names, "puts it in a bridge");
    if (flagAt(entry, "dummy") || valueAt(entry, "wireguard")) claim(names, "defines it");
    for (const kind of ["bond", "bridge"]) {
      const group = valueAt(entry, kind);
      if (!group) continue;
      const selected = listAt(group, "deviceSelectors").flatMap((selector) => resolver.bySelector(selector));
      claim(names, "defines it");
      claim([...membersOf(group, "interfaces"), ...selected], `puts it in a ${kind}`);
    }
    for (const vlan of listAt(entry, "vlans")) {
      readCommon(
        names.map((parent) => vlanKey(parent, textAt(vlan, "vlanId"))),
        vlan,
      );
    }
  }

  for (const document of documentsOfKind(documents, ...LINK_KINDS)) {
    const names = resolver.byName(textAt(document, "name"));
    readCommon(names, document);
    if (flagAt(document, "up") === false) claim(names, "keeps it down");
    if (kindOf(document) === "LinkConfig") continue;
    const vlans = resolver
      .byName(textAt(document, "parent"))
      .map((parent) => vlanKey(parent, textAt(document, "vlanID")));
    claim([...names, ...vlans], "defines it");
    claim(membersOf(document, "links"), `puts it in ${textAt(document, "name")}`);
  }

  for (const document of documentsOfKind(documents, ...DHCP_KINDS)) {
    for (const name of resolver.byName(textAt(document, "name"))) {
      linkOf(name).dhcp.set(kindOf(document) === "DHCPv4Config" ? 4 : 6, { tuned: true });
    }
  }
  return { links, addresses };
}

function destinationOf(route: Value): Cidr {
  const destination = parseCidr(textAt(route, "network") || textAt(route, "destination"));
  return destination === undefined ? defaultRoute(familyOf(textAt(route, "gateway"))) : networkOf(destination);
}
