import { type Cidr, type Ip, ipOf, type Mac } from "../../model/address.ts";
import type { Dhcp, MatchedLink, RoutingRule } from "../../model/intent.ts";
import { linkKeys, withTalosNames } from "../../model/link-graph.ts";
import { memoize } from "../../model/memoize.ts";
import { type Notice, notice } from "../../model/notices.ts";
import { listSome } from "../../model/quote.ts";
import type { Wanted, WantedLink } from "../../model/wanted.ts";
import { networkOnly } from "../../model/wanted.ts";
import { withoutAddresses } from "../desired/outranking.ts";
import { describeItem, linkItems } from "../items.ts";
import { documentsOf } from "../ledger/draft.ts";
import type { Edit } from "../ledger/edits.ts";
import type { Ownership } from "../ledger/ownership.ts";
import { type Machine, TALOS_METRIC } from "../machine.ts";
import type { NodeRecord } from "../record/record.ts";
import { managedLinks } from "../record/record.ts";
import { obstacleTo } from "../talos-features.ts";
import { configItems } from "../user/config-items.ts";
import { linksLeftAlone, userLinkOf } from "../user/left-alone.ts";
import { linkResolver } from "../user/link-resolver.ts";
import { readUserLinks, type UserLinks } from "../user/user-links.ts";
import { addressesBeside, type ConfigParts, type Takeover, takeoverOf, yieldToUser } from "../user/yield-to-user.ts";
import { expressible } from "./expressible.ts";
import { withLinkRoutes, withRoutesAtGateways } from "./gateway-routes.ts";
import { hasDefaultIdentity, isPlainLease, withIdentities } from "./lease-identity.ts";
import { withFittingMtus } from "./mtus.ts";
import { type RankedRoute, rankRoutes } from "./route-metrics.ts";
import { leasesOn, type UnlistedNic, unlistedNics } from "./unlisted-nics.ts";

const MOST_BESIDE = 256;

/** The wanted links beside the user's config. */
export interface PlannedLinks {
  /** All wanted links, under their names in Talos. */
  readonly stated: readonly MatchedLink[];
  /** What is left for us to hold, in the form that this Talos can express, with a metric on every route. */
  readonly links: readonly WantedLink[];
  readonly rules: readonly RoutingRule[];
  /** The default routes that the node will have, best first. */
  readonly defaultRoutes: readonly RankedRoute[];
  /** The NICs that nobody lists, and that run DHCP all the same. */
  readonly unlisted: readonly UnlistedNic[];
  /** Those of them whose lease the config has to state: for another metric, or as the user's entry would stop it. */
  readonly heldLeases: readonly WantedLink[];
  /** The MACs of the wanted NICs whose leases have the identity of Talos's default DHCP. */
  readonly defaultIdentities: readonly Mac[];
  readonly configParts: ConfigParts;
  readonly takeovers: readonly Takeover[];
  /** The keys of the links that the user set up before we did. */
  readonly leftAlone: readonly string[];
  /** The wanted addresses that the node should have, from us or from the user's config. */
  readonly expected: readonly { readonly link: string; readonly address: Cidr }[];
  /** The links that have a lease from the user's config beside a static address of ours. */
  readonly leasedToo: readonly string[];
  readonly leftOut: readonly string[];
  readonly warnings: readonly Notice[];
}

/** The name and the membership change several times in a boot, and the links do not depend on either. */
export function planLinks(wanted: Wanted, ownership: Ownership, record: NodeRecord, machine: Machine): PlannedLinks {
  const { nics, beside, leftAlone, defaultIdentities, mode } = record;
  const known = { nics, beside, leftAlone, defaultIdentities, mode, wanted: networkOnly(record.wanted) };
  return linksFor(ownership, [wanted, known, { ...machine, hostname: undefined }]);
}

const linksFor = memoize((ownership: Ownership, [wanted, record, machine]: [Wanted, NodeRecord, Machine]) =>
  planAnew(wanted, ownership, record, machine),
);

function planAnew(wanted: Wanted, ownership: Ownership, record: NodeRecord, machine: Machine): PlannedLinks {
  const stated = withRoutesAtGateways(
    withTalosNames(withoutAddresses(wanted, (ownership.deletedAddresses ?? []).map(ipOf)).links, machine.sha256),
  );
  const names = stated.map(({ name }) => name);
  const resolver = linkResolver(ownership.user, machine, names);
  // Our own entries are read even if their link no longer exists.
  const read = (edits: readonly Edit[]) => readUserLinks(documentsOf(edits), { ...resolver, exists: () => true });
  const user = readUserLinks(ownership.user, resolver);
  const config = {
    user,
    items: configItems(ownership.user, machine, names).stated,
    written: read(ownership.present),
    edited: read(ownership.takenOver),
    deleted: read(ownership.deletedEntries),
  };
  const beside: Ip[] = [...new Set([...(record.beside ?? []), ...addressesBeside(stated, config)])];
  const configParts = { ...config, beside: new Set(beside.slice(-MOST_BESIDE)) };

  const keys = [...linkKeys(wanted.links).values()];
  const managedKeys = new Set(managedLinks(record));
  const managed = new Set(stated.filter((_, at) => managedKeys.has(keys[at] ?? "")).map(({ name }) => name));
  const alone = linksLeftAlone(stated, managed, user);
  const yielded = yieldToUser(
    stated.filter(({ name }) => !alone.has(name)),
    configParts,
  );
  const warnings = [
    ...idleWarnings(user),
    ...[...alone].map(([name, reason]) => notice("left-to-user", `${name} is left alone: ${reason}`)),
    ...yielded.takeovers.flatMap(({ reason, items, isRepeat }) =>
      isRepeat
        ? []
        : notice("left-to-user", `${listSome(items.map(describeItem))}: left out, as the machine config ${reason}`),
    ),
    ...wanted.links.flatMap(({ name }, at) => {
      const actual = stated[at]?.name ?? name;
      return actual === name || alone.has(actual)
        ? []
        : notice("adjusted", `the VLAN ${name} is called ${actual} on Talos`);
    }),
  ];

  // A rule goes with its table: without the routes it would send traffic nowhere, or into the user's own table.
  const lostTables = new Set(stated.flatMap(tablesOf));
  for (const table of yielded.links.flatMap(tablesOf)) lostTables.delete(table);
  const rules = wanted.rules.filter((rule) => !lostTables.has(rule.table));
  const possible = expressible({ links: yielded.links, rules }, machine);
  const completed = withLinkRoutes(withFittingMtus(possible.links, configParts.user, warnings), configParts.user);
  const { leftOut } = possible;
  const clients = { machine, record, documents: ownership.user, user, written: configParts.written };
  const plain =
    obstacleTo("dhcpDocuments", machine)?.isRollback === false
      ? []
      : completed.filter((link) => isPlainLease(link, completed));
  const unlisted = unlistedNics(machine, {
    stated,
    record,
    documents: ownership.user,
    user,
    written: configParts.written,
  });
  const ranking = rankRoutes(completed, {
    user,
    plainLeases: plain.filter((link) => hasDefaultIdentity(link, clients)).map(({ name }) => name),
    unlisted: unlisted.map(({ name }) => name),
    canIgnoreRoutes: obstacleTo("dhcpIgnoreRoutes", machine) === undefined,
  });
  const ranked = ranking.links.map((link) => withEffectiveOptions(link, machine, warnings, leftOut));
  const metricOf = (name: string) => ranking.movedLeases.get(name) ?? (user.links.has(name) ? TALOS_METRIC : undefined);
  const leases = leasesOn(unlisted, metricOf, machine);
  const held = new Set(leases.map(({ name }) => name));
  const identified = withIdentities([...ranked, ...leases], clients, leftOut);
  const links = identified.filter(({ name }) => !held.has(name));
  const repeated = stated.map((link) => ({
    ...link,
    addresses: link.addresses.filter((address) => configParts.user.addresses.has(ipOf(address))),
  }));
  return {
    stated,
    links,
    rules: possible.rules,
    defaultRoutes: ranking.defaultRoutes,
    unlisted,
    heldLeases: identified.filter(({ name }) => held.has(name)),
    defaultIdentities: stated.flatMap((link) =>
      link.kind === "ethernet" && link.dhcp4 && hasDefaultIdentity(link, clients) ? link.mac : [],
    ),
    configParts,
    takeovers: [
      ...yielded.takeovers,
      ...stated.flatMap((link) => (alone.has(link.name) ? takeoverOfWhole(link, configParts) : [])),
    ],
    leftAlone: keys.filter((_, at) => alone.has(stated[at]?.name ?? "")),
    expected: [...links, ...repeated].flatMap(({ name, addresses }) =>
      addresses.map((address) => ({ link: name, address })),
    ),
    leasedToo: links
      .filter((link) => link.addresses.length > 0 && userLinkOf(link, configParts.user)?.dhcp.has(4))
      .filter(({ name }) => !stated.some((link) => link.name === name && link.dhcp4))
      .map(({ name }) => name),
    leftOut,
    warnings,
  };
}

function idleWarnings({ idle }: UserLinks): Notice[] {
  return idle
    .filter(({ addresses }) => addresses.length > 0)
    .map(({ label, addresses }) =>
      notice(
        "selects-no-nic",
        `the machine config's ${label} selects no NIC, so it does not set ${listSome(addresses)}`,
      ),
    );
}

function takeoverOfWhole(link: MatchedLink, configParts: ConfigParts): Takeover[] {
  const master = userLinkOf(link, configParts.user)?.master;
  const reason = master ? `puts ${link.name} in ${master.name}` : `sets up ${link.name} itself`;
  return takeoverOf(link.name, linkItems(link), reason, configParts, master ? "enslaved" : "ignored");
}

function tablesOf(link: WantedLink): number[] {
  return [...(link.kind === "vrf" ? [link.table] : []), ...link.routes.flatMap((route) => route.table ?? [])];
}

/** Drops the options that this Talos has no means to honour, and those that have to wait. */
function withEffectiveOptions(link: WantedLink, machine: Machine, warnings: Notice[], leftOut: string[]): WantedLink {
  const ignored = (key: string, why: string) => {
    warnings.push(
      notice(key === "accept-ra" ? key : "dhcp-option", `${link.name}: ${key}: false has no effect: ${why}`),
    );
    return undefined;
  };
  const client = (dhcp: Dhcp | undefined, givesRoutes: boolean): Dhcp | undefined => {
    if (dhcp === undefined) return undefined;
    if (dhcp.useDns === false) ignored("use-dns", "Talos takes name servers from DHCP unless others are set");
    const option = (key: string, value: boolean | undefined, feature: "dhcpDocuments" | "dhcpIgnoreRoutes") => {
      const obstacle = value === false ? obstacleTo(feature, machine) : undefined;
      if (obstacle === undefined) return value;
      if (!obstacle.isRollback) return ignored(key, `it needs ${obstacle.needs}`);
      leftOut.push(`${link.name}: ${key}: false is left out: it needs ${obstacle.needs}`);
      return undefined;
    };
    return {
      routeMetric: dhcp.routeMetric,
      useHostname: option("use-hostname", dhcp.useHostname, "dhcpDocuments"),
      useRoutes: givesRoutes ? option("use-routes", dhcp.useRoutes, "dhcpIgnoreRoutes") : undefined,
    };
  };
  if (link.acceptRa === false) ignored("accept-ra", "Talos has no such setting for a link");
  return { ...link, dhcp4: client(link.dhcp4, true), dhcp6: client(link.dhcp6, false) };
}
