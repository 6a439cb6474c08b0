import type { Family } from "../../model/address.ts";
import type { Route, RoutingRule } from "../../model/intent.ts";
import { MAIN_TABLE } from "../../model/intent.ts";
import { macName } from "../../model/link-graph.ts";
import { type Notice, notice } from "../../model/notices.ts";
import { same } from "../../model/same.ts";
import { isPhysical, type LinkStatus, ownMac } from "../../model/snapshot.ts";
import type { WantedLink } from "../../model/wanted.ts";
import { documentsOfKind, listAt, textAt, type Value } from "../config/config-values.ts";
import { LAST_RULE_PRIORITY } from "../network/expressible.ts";
import { hasOptions } from "../network/lease-identity.ts";
import type { LinkResolver } from "../user/link-resolver.ts";
import { LINK_KINDS, stopsDefaultDhcp } from "../user/user-links.ts";
import { defined, macField } from "./interface-entries.ts";

// Documents are written only for what v1alpha1 cannot say, because the first one stops default DHCP on every NIC.

/** KubeSpan's rule. Talos refuses another with this priority. */
const RESERVED_PRIORITY = 32500;

export interface DocumentInput {
  /** The user's documents. */
  readonly documents: readonly Value[];
  readonly resolver: LinkResolver;
  readonly present: readonly LinkStatus[];
  /** The names of the NICs that count on Talos's default DHCP, which any link document stops. */
  readonly onDefaultDhcp: readonly string[];
  readonly links: readonly WantedLink[];
  /** The links whose DHCP clients skip the host name. */
  readonly nameless: readonly string[];
  /** The links whose DHCP clients may need a document. */
  readonly dhcpLinks: readonly WantedLink[];
}

/** True for a DHCP client with an identifier or an option that an entry cannot give it. */
export function isClientInDocument(link: WantedLink, family: Family): boolean {
  return hasOptions(link[`dhcp${family}`]) || (link.sendsMac?.includes(family) ?? false);
}

function document(kind: string, name: string, fields: Record<string, Value>): Value {
  return { apiVersion: "v1alpha1", kind, name, ...defined(fields) };
}

/** The documents for VRFs, routes in other tables and DHCP options, with the aliases and DHCP that those call for. */
export function linkDocuments(input: DocumentInput): Value[] {
  const { documents, links } = input;
  const aliases = new Map<string, Value>();
  const userNames = new Set(documentsOfKind(documents, ...LINK_KINDS).map((found) => textAt(found, "name")));

  /** A name for a link that outlives a renaming. A link has one alias at most, so the user's has to serve. */
  const stableName = (name: string, mac: string | undefined): string => {
    if (!mac) return name;
    const { ofNic, isIncomplete } = input.resolver.aliases;
    // Add no alias if one of the user's may select this NIC: ours could displace it.
    if (ofNic.has(name) || isIncomplete) return ofNic.get(name) ?? name;
    const field = macField(mac, input.present) === "permanentAddr" ? "permanent_addr" : "hardware_addr";
    aliases.set(
      mac,
      document("LinkAliasConfig", macName(mac), { selector: { match: `mac(link.${field}) == "${mac}"` } }),
    );
    return macName(mac);
  };
  const macs = new Map(links.map((link) => [link.name, link.kind === "ethernet" ? link.mac : undefined]));
  const nameOf = (name: string) => stableName(name, macs.get(name));

  /** Talos stops a lease until it has given out an alias, so a client goes by udev's name for the MAC if it can. */
  const clientName = (name: string, mac: string | undefined): string => {
    const byUdev = `enx${mac?.replaceAll(":", "")}`;
    const nic = input.present.find((link) => link.name === name);
    return [name, ...(nic?.altNames ?? [])].includes(byUdev) ? byUdev : stableName(name, mac);
  };

  const made: Value[] = [];
  for (const link of links) {
    const routes = link.routes.filter((route) => route.table !== undefined).map(documentRoute);
    if (link.kind === "vrf" && !link.isUsers) {
      const addresses = link.addresses.map((address) => ({ address }));
      const fields = { links: link.members.map(nameOf), table: String(link.table), mtu: link.mtu, addresses, routes };
      made.push(document("VRFConfig", link.name, fields));
    } else if (routes.length > 0) {
      // Two documents may describe one link, but not under one name.
      const altNames = input.present.find(({ name }) => name === link.name)?.altNames ?? [];
      const name = [nameOf(link.name), link.name, ...altNames].find((candidate) => !userNames.has(candidate));
      made.push(document("LinkConfig", name ?? link.name, { routes }));
    }
  }
  for (const link of input.dhcpLinks) {
    for (const family of [4, 6] as const) {
      const dhcp = link[`dhcp${family}`];
      if (dhcp === undefined || !isClientInDocument(link, family)) continue;
      made.push(
        document(`DHCPv${family}Config`, clientName(link.name, link.kind === "ethernet" ? link.mac : undefined), {
          routeMetric: dhcp.routeMetric || undefined,
          ignoreHostname: dhcp.useHostname === false || undefined,
          ignoreRoutes: dhcp.useRoutes === false || undefined,
          clientIdentifier: link.sendsMac?.includes(family) ? undefined : "none",
        }),
      );
    }
  }
  const needsClients = made.length > 0 || stopsDefaultDhcp(documents);
  for (const nic of input.present.filter(({ name }) => needsClients && input.onDefaultDhcp.includes(name)))
    made.push(
      document("DHCPv4Config", clientName(nic.name, ownMac(nic)), {
        ignoreHostname: input.nameless.includes(nic.name) || undefined,
      }),
    );
  // A document of ours that has become the user's still needs the alias that it goes by.
  const mentioned = new Set(
    documents.flatMap((found) => [
      textAt(found, "name"),
      textAt(found, "link"),
      textAt(found, "parent"),
      ...listAt(found, "links"),
    ]),
  );
  for (const nic of input.present.filter(isPhysical)) {
    if (mentioned.has(macName(ownMac(nic) ?? ""))) stableName(nic.name, ownMac(nic));
  }
  return [...aliases.values(), ...made];
}

function documentRoute({ to, via, from, metric, mtu, table }: Route): Value {
  // Talos refuses a destination of 0.0.0.0/0 or ::/0; a default route has none.
  return defined({
    destination: to.endsWith("/0") ? undefined : to,
    gateway: via,
    source: from,
    metric,
    mtu,
    table: String(table),
  });
}

/** A rule's priority is its document's name, so no two can share one. */
export function ruleDocuments(rules: readonly RoutingRule[], documents: readonly Value[], warnings: Notice[]): Value[] {
  const theirs = new Map(
    documentsOfKind(documents, "RoutingRuleConfig").map((found) => [Number(textAt(found, "name")), found]),
  );
  const stated = new Set(rules.map((rule) => rule.priority));
  const used = new Set([RESERVED_PRIORITY, ...theirs.keys()]);
  // Like the kernel, put a rule without a priority before the last one that had none.
  let automatic = LAST_RULE_PRIORITY;
  return rules.flatMap(({ from, to, table, priority, mark }) => {
    const fields = { src: from, dst: to, table: table === MAIN_TABLE ? "main" : String(table), fwMark: mark };
    const meaning = (value: Value) => Object.keys(fields).map((key) => textAt(value, key));
    if ([...theirs.values()].some((found) => same(meaning(found), meaning(fields)))) return [];
    let chosen = priority ?? automatic;
    const step = priority === undefined || priority > RESERVED_PRIORITY ? -1 : 1;
    while (used.has(chosen) || (chosen !== priority && stated.has(chosen))) chosen += step;
    used.add(chosen);
    if (priority === undefined) automatic = chosen;
    else if (chosen !== priority)
      warnings.push(notice("adjusted", `a routing rule has priority ${chosen}, as ${priority} is taken`));
    return [document("RoutingRuleConfig", String(chosen), fields)];
  });
}
