import { defaultRoute, familyOf, parseCidr, parseIp } from "../../model/address.ts";
import type { Dhcp, MatchedLink, Route } from "../../model/intent.ts";
import { vrfLinks } from "../../model/link-graph.ts";
import { isPhysical, type LinkStatus, ownMac } from "../../model/snapshot.ts";
import { isHeld, type Wanted, type WantedLink } from "../../model/wanted.ts";
import { readConfig } from "../config/config-text.ts";
import { flagAt, listAt, textAt, type Value, valueAt } from "../config/config-values.ts";
import { renderYaml } from "../config/render-yaml.ts";
import { TALOS_METRIC } from "../machine.ts";
import { bondOptionsInMeta, metaBondSettings } from "./bond-options.ts";
import { defined } from "./interface-entries.ts";

// The value of META key 0x0a, which Talos reads on the platform `metal` as that platform's own network config.
//
// Links go by their kernel names, although Talos also takes `enx<mac>`. It keeps one spec per name and address, and
// deletes the address when a spec goes. Under another name than the config's, each re-apply would drop the address.

/** The first line of our value, with its format's version. The dashboard drops it when a user saves the screen. */
const MARK = "# talos-guest-agent META format 1\n";
const layer = "platform";

/** True for a value of any release of the agent: whatever its format, ours may be replaced or deleted. */
export function isOurMetaNetwork(value: string | undefined): value is string {
  return value?.startsWith("# talos-guest-agent META format ") ?? false;
}

/** `wanted`, with the metrics that `earlier` has for the same routes and leases. */
export function withMetricsOf(earlier: Wanted, wanted: Wanted): Wanted {
  const links = wanted.links.map((link) => {
    const old = earlier.links.find(({ name }) => name === link.name);
    const routes = link.routes.map((route) => {
      const found = old?.routes.find(({ to, via }) => to === route.to && via === route.via);
      return found ? { ...route, metric: found.metric } : route;
    });
    const lease = (kind: "dhcp4" | "dhcp6") =>
      link[kind] && { ...link[kind], routeMetric: (old?.[kind] ?? link[kind]).routeMetric };
    return { ...link, routes, dhcp4: lease("dhcp4"), dhcp6: lease("dhcp6") };
  });
  return { ...wanted, links };
}

/** The part of a network that holders other than the config can give: no VRFs, tables or rules. */
export function mainTableLinks(links: readonly WantedLink[]): WantedLink[] {
  const inVrf = vrfLinks(links);
  return links
    .filter(({ name }) => !inVrf.has(name))
    .map((link) => ({ ...link, routes: link.routes.filter(({ table }) => table === undefined) }));
}

/** Undefined if there is nothing to hold. */
export function metaNetwork({ hostname, nameservers, search, ...wanted }: Wanted): string | undefined {
  const links = mainTableLinks(wanted.links.filter(isHeld));
  // With no link spec beside it, this operator replaces Talos's default one, and the link stays Talos's own.
  const defaultClients = wanted.links.filter((link) => !isHeld(link) && link.dhcp4?.useHostname === false);
  const family = (address: string) => `inet${familyOf(address)}`;
  const [host, ...domain] = hostname?.split(".") ?? [];
  const value = defined({
    addresses: links.flatMap(({ name, addresses }) =>
      addresses.map((address) => ({
        address,
        linkName: name,
        family: family(address),
        scope: "global",
        flags: "permanent",
        layer,
      })),
    ),
    links: links.flatMap((link) => linkSpec(link, links) ?? []),
    routes: links.flatMap(({ name, routes }) =>
      routes.map(({ to, via, from, metric, mtu }) =>
        defined({
          family: family(to),
          dst: to.endsWith("/0") ? undefined : to,
          src: from,
          gateway: via,
          outLinkName: name,
          table: "main",
          priority: metric,
          // Linux lists every IPv6 route as global, and Talos makes a route anew whenever its scope differs.
          scope: via === undefined && !to.endsWith("/0") && familyOf(to) === 4 ? "link" : "global",
          type: "unicast",
          protocol: "static",
          mtu,
          layer,
        }),
      ),
    ),
    hostnames:
      host === undefined ? [] : [defined({ hostname: host, domainname: domain.join(".") || undefined, layer })],
    resolvers:
      nameservers.length + search.length > 0
        ? [defined({ dnsServers: nameservers, searchDomains: search, layer })]
        : [],
    operators: [...links, ...defaultClients].flatMap((link) =>
      (["dhcp4", "dhcp6"] as const).flatMap((operator) => {
        const dhcp = link[operator];
        const spec = dhcp && clientSpec(dhcp, link.sendsMac?.includes(operator === "dhcp4" ? 4 : 6));
        return spec ? { operator, linkName: link.name, requireUp: true, [operator]: spec, layer } : [];
      }),
    ),
  });
  return Object.keys(value).length === 0 ? undefined : MARK + renderYaml(value);
}

/** Talos restarts a client whose spec changes, so this one equals what the config's entry or document gives. */
function clientSpec({ routeMetric, useHostname, useRoutes }: Dhcp, sendsMac = false): Value {
  return defined({
    routeMetric: routeMetric || TALOS_METRIC,
    skipHostnameRequest: useHostname === false || undefined,
    skipRoutes: useRoutes === false || undefined,
    clientIdentifier: sendsMac ? { clientIdentifier: "mac" } : undefined,
  });
}

/** Undefined for a link that the user's config makes, or one that we ask nothing of. */
function linkSpec(link: WantedLink, links: readonly WantedLink[]): Value {
  const groups = links.filter((other) => other.kind === "bond" || other.kind === "bridge");
  const master = groups.find((group) => group.members.includes(link.name));
  if (link.isUsers) return undefined;
  return defined({
    name: link.name,
    up: true,
    mtu: link.mtu,
    ...(link.kind !== "ethernet" && { logical: true, kind: link.kind, type: "ether" }),
    ...(link.kind === "vlan" && { parentName: link.parent, vlan: { vlanID: link.vlanId, vlanProtocol: "802.1q" } }),
    ...(link.kind === "bond" && { bondMaster: metaBondSettings(link.options) }),
    ...(link.kind === "bridge" && { bridgeMaster: { stp: { enabled: link.stp ?? false } } }),
    ...(master?.kind === "bond" && { masterName: master.name, slaveIndex: master.members.indexOf(link.name) }),
    ...(master?.kind === "bridge" && { bridgeSlave: { masterName: master.name } }),
    layer,
  });
}

/** The links whose DHCP clients skip the host name, and those of them that stand in for Talos's default client. */
export function namelessClients(text: string | undefined, present: readonly LinkStatus[]) {
  const read = text?.startsWith(MARK) && text.includes("skipHostnameRequest") ? readConfig(text) : undefined;
  return clientsIn(read?.ok ? read.value.documents.find((document) => document !== null) : undefined, present);
}

function clientsIn(value: Value, present: readonly LinkStatus[]): { all: string[]; ofDefault: string[] } {
  const all = listAt(value, "operators")
    .filter((spec) => flagAt(spec, textAt(spec, "operator"), "skipHostnameRequest"))
    .map((spec) => textAt(spec, "linkName"));
  const listed = listAt(value, "links").map((spec) => textAt(spec, "name"));
  const isNic = (name: string) => present.some((link) => link.name === name && isPhysical(link));
  return { all, ofDefault: all.filter((name) => isNic(name) && !listed.includes(name)) };
}

/** What a value of ours gives the node. Undefined for anyone else's, and for one that is damaged. */
export function readMetaNetwork(text: string | undefined, present: readonly LinkStatus[]): Wanted | undefined {
  if (!text?.startsWith(MARK)) return undefined;
  const read = readConfig(text);
  if (!read.ok) return undefined;
  const value = read.value.documents.find((document) => document !== null);
  const specs = listAt(value, "links");
  const on = (list: string, key: string, name: string) =>
    listAt(value, list).filter((spec) => textAt(spec, key) === name);
  const mentioned = [
    ...specs.map((spec) => textAt(spec, "name")),
    ...[...listAt(value, "addresses"), ...listAt(value, "operators")].map((spec) => textAt(spec, "linkName")),
    ...listAt(value, "routes").map((spec) => textAt(spec, "outLinkName")),
    ...specs.flatMap((spec) => textAt(spec, "bridgeSlave", "masterName") || []),
  ];
  const { ofDefault } = clientsIn(value, present);
  const links = [...new Set(mentioned)]
    .filter((name) => !ofDefault.includes(name))
    .map((name): MatchedLink => {
      const [spec] = on("links", "name", name);
      const client = (operator: string): Dhcp | undefined => {
        const found = on("operators", "linkName", name).find((other) => textAt(other, "operator") === operator);
        return found === undefined
          ? undefined
          : { routeMetric: Number(textAt(found, operator, "routeMetric")) || undefined };
      };
      const common = {
        name,
        addresses: on("addresses", "linkName", name).flatMap((found) => parseCidr(textAt(found, "address")) ?? []),
        routes: on("routes", "outLinkName", name).map(readRoute),
        mtu: Number(textAt(spec, "mtu")) || undefined,
        dhcp4: client("dhcp4"),
        dhcp6: client("dhcp6"),
      };
      const members = specs
        .filter((other) => (textAt(other, "masterName") || textAt(other, "bridgeSlave", "masterName")) === name)
        .map((other) => textAt(other, "name"));
      // A bridge that the user's config makes has no spec here, though our ports join it.
      switch (spec === undefined && members.length > 0 ? "bridge" : textAt(spec, "kind")) {
        case "vlan":
          return {
            ...common,
            kind: "vlan",
            parent: textAt(spec, "parentName"),
            vlanId: Number(textAt(spec, "vlan", "vlanID")),
          };
        case "bond":
          return { ...common, kind: "bond", members, options: bondOptionsInMeta(valueAt(spec, "bondMaster")) };
        case "bridge":
          return { ...common, kind: "bridge", members, stp: flagAt(spec, "bridgeMaster", "stp", "enabled") };
        default: {
          const nic = present.find((link) => isPhysical(link) && link.name === name);
          return { ...common, kind: "ethernet", mac: (nic && ownMac(nic)) ?? "" };
        }
      }
    });
  const [name] = listAt(value, "hostnames");
  const [resolver] = listAt(value, "resolvers");
  return {
    hostname: [textAt(name, "hostname"), textAt(name, "domainname")].filter(Boolean).join(".") || undefined,
    links,
    nameservers: listAt(resolver, "dnsServers").flatMap((server) => parseIp(textAt(server)) ?? []),
    search: listAt(resolver, "searchDomains").map((domain) => textAt(domain)),
    rules: [],
  };
}

function readRoute(spec: Value): Route {
  return {
    to: parseCidr(textAt(spec, "dst")) ?? defaultRoute(textAt(spec, "family") === "inet6" ? 6 : 4),
    via: parseIp(textAt(spec, "gateway")),
    from: parseIp(textAt(spec, "src")),
    metric: Number(textAt(spec, "priority")) || undefined,
    mtu: Number(textAt(spec, "mtu")) || undefined,
  };
}
