import type { Dhcp, MatchedLink } from "../model/intent.ts";
import { withTalosNames } from "../model/link-graph.ts";
import type { LinkStatus } from "../model/snapshot.ts";
import { MAIN } from "./config/config-values.ts";
import type { Draft } from "./ledger/edits.ts";
import { expressible, type Network } from "./network/expressible.ts";
import { completeRoutes } from "./network/route-metrics.ts";
import { interfaceEntries } from "./render/interface-entries.ts";
import { linkDocuments, ruleDocuments } from "./render/link-documents.ts";
import { needs, supports } from "./talos-features.ts";
import { linkResolver } from "./user/link-resolver.ts";
import { readUserLinks, type UserLinks } from "./user/user-links.ts";
import { claimedLinks, withoutUserSettings } from "./user/yield-to-user.ts";

/** What the planner has to know of the machine. */
export interface Machine {
  readonly talosVersion: string;
  readonly links: readonly LinkStatus[];
  /** Names of links that the platform or the kernel command line configures. */
  readonly platformLinks: readonly string[];
  readonly uuid?: string;
  /** The name that the node has now, with its domain. */
  readonly hostname?: string;
  /** Lower-case hex. */
  readonly sha256: (text: string) => string;
}

export interface PlannedLinks {
  /** The wanted network, less what the user's config sets up itself. */
  readonly inForce: Network;
  /** The links that were written, under their names in Talos. */
  readonly written: readonly MatchedLink[];
  readonly leftOut: readonly string[];
  readonly warnings: readonly string[];
}

/** Adds links, routes and rules to `draft`, which holds the user's config alone. */
export function planLinks(draft: Draft, wanted: Network, machine: Machine): PlannedLinks {
  const documents = [...draft.documents];
  const resolver = linkResolver(documents, machine.links);
  const user = readUserLinks(documents, resolver);
  const named = withTalosNames(wanted.links, machine.sha256);
  const claimed = claimedLinks(named, user);
  const warnings = [...claimed.warnings];
  const isFree = (_: MatchedLink, index: number) => !claimed.names.has(named[index]?.name ?? "");

  // A rule goes with its table: without the routes it would send traffic nowhere, or into the user's own table.
  const lostTables = new Set(named.filter((link) => claimed.names.has(link.name)).flatMap(tablesOf));
  for (const table of named.filter(isFree).flatMap(tablesOf)) lostTables.delete(table);
  const inForce = {
    links: wanted.links.filter(isFree),
    rules: wanted.rules.filter((rule) => !lostTables.has(rule.table)),
  };
  wanted.links.forEach(({ name }, index) => {
    const actual = named[index]?.name;
    if (actual !== name && inForce.links.length > 0) warnings.push(`the VLAN ${name} is called ${actual} on Talos`);
  });

  const possible = expressible({ links: named.filter(isFree), rules: inForce.rules }, machine.talosVersion);
  const links = completeRoutes(
    possible.links
      .map((link) => withParentMtu(link, possible.links, user))
      .map((link) => withoutUserSettings(link, user, warnings))
      .map((link) => withEffectiveOptions(link, machine.talosVersion, warnings)),
  );
  const dhcpLinks = links.filter((link) => [link.dhcp4, link.dhcp6].some(needsDocument));
  const entryLinks = links.map((link) =>
    dhcpLinks.includes(link) ? { ...link, dhcp4: undefined, dhcp6: undefined } : link,
  );
  draft.append([MAIN, "machine", "network", "interfaces"], interfaceEntries(entryLinks, machine.links, warnings));
  const input = {
    documents,
    resolver,
    user,
    present: machine.links,
    platformLinks: machine.platformLinks,
    links,
    dhcpLinks,
  };
  for (const added of [...linkDocuments(input), ...ruleDocuments(possible.rules, documents, warnings)])
    draft.addDocument(added);
  return { inForce, written: links, leftOut: possible.leftOut, warnings };
}

function tablesOf(link: MatchedLink): number[] {
  return [...(link.kind === "vrf" ? [link.table] : []), ...link.routes.flatMap((route) => route.table ?? [])];
}

/** A VLAN takes its parent's MTU when it is made, but Talos may make it before it has set that. */
function withParentMtu(link: MatchedLink, links: readonly MatchedLink[], user: UserLinks): MatchedLink {
  if (link.kind !== "vlan" || link.mtu !== undefined || user.links.get(link.parent)?.hasMtu) return link;
  return { ...link, mtu: links.find(({ name }) => name === link.parent)?.mtu };
}

function needsDocument(dhcp: Dhcp | undefined): boolean {
  return dhcp?.useHostname === false || dhcp?.useRoutes === false;
}

/** Drops, with a warning, the options that this Talos has no means to honour. */
function withEffectiveOptions(link: MatchedLink, talosVersion: string, warnings: string[]): MatchedLink {
  const ignored = (key: string, why: string) => {
    warnings.push(`${link.name}: ${key}: false has no effect: ${why}`);
    return undefined;
  };
  const client = (dhcp: Dhcp | undefined, givesRoutes: boolean): Dhcp | undefined => {
    if (dhcp === undefined) return undefined;
    if (dhcp.useDns === false) ignored("use-dns", "Talos takes name servers from DHCP unless others are set");
    const option = (key: string, value: boolean | undefined, feature: "dhcpDocuments" | "dhcpIgnoreRoutes") =>
      value === false && !supports(talosVersion, feature) ? ignored(key, `it needs ${needs(feature)}`) : value;
    return {
      routeMetric: dhcp.routeMetric,
      useHostname: option("use-hostname", dhcp.useHostname, "dhcpDocuments"),
      useRoutes: givesRoutes ? option("use-routes", dhcp.useRoutes, "dhcpIgnoreRoutes") : undefined,
    };
  };
  if (link.acceptRa === false) ignored("accept-ra", "Talos has no such setting for a link");
  return { ...link, dhcp4: client(link.dhcp4, true), dhcp6: client(link.dhcp6, false) };
}
