import {
  type Dhcp,
  EMPTY_NETWORK,
  type MatchedIntent,
  type MatchedLink,
  type Route,
  type RoutingRule,
} from "./intent.ts";
import { printable } from "./quote.ts";

type Row = readonly string[];

/** The meaning of metadata, for people. */
export function intentTable(intent: MatchedIntent): string {
  const { network = EMPTY_NETWORK } = intent;
  const withoutLinks = intent.network ? "those that the agent set up are removed" : "the network is left alone";
  const facts = [
    ["source:", intent.source.origin],
    ["instance id:", intent.instanceId ?? ""],
    ["hostname:", intent.hostname ?? "(not set)"],
    ["name servers:", network.nameservers.join(", ")],
    ["search:", network.search.join(", ")],
    ["links:", network.links.length > 0 ? "" : `none; ${withoutLinks}`],
  ].filter(([, value]) => value !== "");
  const masters = new Map(
    network.links.flatMap((link) => ("members" in link ? link.members.map((member) => [member, link.name]) : [])),
  );
  const links = network.links.flatMap((link) => linkRows(link, masters.get(link.name)));
  const routes = network.links.flatMap((link) => link.routes.map((route) => routeRow(link, route)));
  return [
    aligned(facts),
    table(["LINK", "KIND", "MAC", "MTU", "ADDRESSES", "DETAILS"], links),
    table(["ROUTE TO", "VIA", "LINK", "METRIC", "TABLE", "FROM", "MTU"], routes),
    table(["RULE FROM", "TO", "MARK", "TABLE", "PRIORITY"], network.rules.map(ruleRow)),
  ]
    .filter(Boolean)
    .join("\n");
}

/** One row for each way in which the link gets an address. */
function linkRows(link: MatchedLink, master: string | undefined): Row[] {
  const [first = "none", ...rest] = [
    ...link.addresses,
    ...dhcpText("DHCPv4", link.dhcp4),
    ...dhcpText("DHCPv6", link.dhcp6),
    ...(link.acceptRa ? ["SLAAC"] : []),
  ];
  const details = [...kindDetails(link), master && `in ${master}`, link.acceptRa === false && "accept-ra off"];
  const mac = link.kind === "ethernet" ? link.mac : "";
  return [
    [link.name, link.kind, mac, cell(link.mtu), first, details.filter(Boolean).join(", ")],
    ...rest.map((address) => ["", "", "", "", address]),
  ];
}

function dhcpText(name: string, dhcp: Dhcp | undefined): string[] {
  if (dhcp === undefined) return [];
  const notes = [
    dhcp.routeMetric !== undefined && `metric ${dhcp.routeMetric}`,
    dhcp.useRoutes === false && "no routes",
    dhcp.useDns === false && "no DNS",
    dhcp.useHostname === false && "no hostname",
  ].filter(Boolean);
  return [notes.length === 0 ? name : `${name} (${notes.join(", ")})`];
}

function kindDetails(link: MatchedLink): string[] {
  switch (link.kind) {
    case "ethernet":
      return [];
    case "bond":
      return Object.entries(link.options).map(([option, value]) => `${option} ${value}`);
    case "bridge":
      return link.stp === undefined ? [] : [`STP ${link.stp ? "on" : "off"}`];
    case "vlan":
      return [`id ${link.vlanId} on ${link.parent}`];
    case "vrf":
      return [`table ${link.table}`];
  }
}

function routeRow({ name }: MatchedLink, { to, via, onLink, metric, table, from, mtu }: Route): Row {
  const gateway = via === undefined ? "direct" : `${via}${onLink ? " (on-link)" : ""}`;
  return [to, gateway, name, ...[metric, table, from, mtu].map(cell)];
}

function ruleRow({ from = "any", to = "any", mark, table, priority }: RoutingRule): Row {
  return [from, to, mark, table, priority].map(cell);
}

function cell(value: string | number | undefined): string {
  return String(value ?? "");
}

/** Leaves out each column that is empty, and so a table without rows. */
function table(header: Row, rows: readonly Row[]): string {
  const used = header.map((_, column) => rows.some((row) => row[column]));
  return rows.length === 0 ? "" : aligned([header, ...rows].map((row) => row.filter((_, column) => used[column])));
}

function aligned(rows: readonly Row[]): string {
  const cells = rows.map((row) => row.map(printable));
  const widths: number[] = [];
  for (const row of cells) {
    row.forEach((text, column) => {
      widths[column] = Math.max(widths[column] ?? 0, text.length);
    });
  }
  const line = (row: Row) => row.map((text, column) => text.padEnd(widths[column] ?? 0)).join("  ");
  return cells.map((row) => `${line(row).trimEnd()}\n`).join("");
}
