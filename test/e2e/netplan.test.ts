import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { DIALECTS, network } from "../generators/networks.ts";
import { renderWithPeers } from "../peers/network-peers.ts";
import { meaningOf } from "../rigs/metadata.ts";
import { NICS } from "../rigs/planning.ts";
import { scratchFolder } from "../rigs/scratch.ts";

// The agent must read a network config as cloud-init and netplan do. Both sides are brought to a list of facts.

const SAMPLING = { numRuns: Number(process.env.RUNS ?? 100), seed: Number(process.env.SEED ?? 1) };
const NETPLAN_DHCP_METRIC = 100;

const fact = (...words) => words.map((word) => word ?? "-").join(" ");
const distinct = (facts) => [...new Set(facts)].sort();

function ourFacts({ links, nameservers, search, rules }) {
  const ofLink = (name, link) => [
    fact(name, "is there"),
    ...link.addresses.map((address) => fact(name, "address", address)),
    ...link.routes.map(({ to, via, metric, table }) => fact(name, "route", to, via, metric, table)),
    ...(link.members ?? []).map((member) => fact(member, link.kind, name)),
    ...(link.parent ? [fact(link.parent, "vlan", name), fact(name, "Id", link.vlanId)] : []),
    ...(link.vrfTable ? [fact(name, "Table", link.vrfTable)] : []),
    ...(link.bondMode
      ? [fact(name, "Mode", link.bondMode), fact(name, "MIIMonitorSec", `${link.bondOptions.miimon}ms`)]
      : []),
    ...(link.mtu ? [fact(name, "mtu", link.mtu)] : []),
    ...(link.dhcp4 || link.dhcp6
      ? [
          fact(
            name,
            "dhcp",
            link.dhcp4,
            link.dhcp6,
            link.dhcpRouteMetric ?? NETPLAN_DHCP_METRIC,
            link.dhcpUseRoutes,
            link.dhcpUseDns,
          ),
        ]
      : []),
  ];
  return distinct([
    ...Object.entries(links).flatMap(([name, link]) => ofLink(name, link)),
    ...nameservers.map((server) => fact("dns", server)),
    ...search.map((domain) => fact("search", domain)),
    ...rules.map(({ from, to, table, priority }) => fact("rule", from, to, table, priority)),
  ]);
}

function factsOfSection(name, section, values, dhcp) {
  const each = (key, make) => (values[key] ?? []).map(make);
  const defaultVia = (via) => (via.includes(":") ? "::/0" : "0.0.0.0/0");
  if (section === "Link") return each("MTUBytes", (mtu) => fact(name, "mtu", mtu));
  if (section === "Route")
    return [fact(name, "route", values.Destination, values.Gateway, values.Metric, values.Table)];
  if (section === "RoutingPolicyRule") return [fact("rule", values.From, values.To, values.Table, values.Priority)];
  if (["Bond", "VLAN", "VRF"].includes(section)) return Object.entries(values).map((pair) => fact(name, ...pair));
  if (section !== "Network") return [];
  const { RouteMetric, UseRoutes = true, UseDNS = true } = dhcp;
  return [
    fact(name, "is there"),
    ...each("Address", (address) => fact(name, "address", address)),
    ...each("Gateway", (via) => fact(name, "route", defaultVia(via), via, null, null)),
    ...["Bond", "Bridge", "VRF", "VLAN"].flatMap((key) => each(key, (upper) => fact(name, key.toLowerCase(), upper))),
    ...each("DHCP", (which) => fact(name, "dhcp", which !== "ipv6", which !== "ipv4", RouteMetric, UseRoutes, UseDNS)),
    ...each("DNS", (server) => fact("dns", server)),
    ...each("Domains", (domains) => domains.split(" ").map((domain) => fact("search", domain))).flat(),
  ];
}

function theirFacts(units) {
  return distinct(
    units.flatMap((sections) => {
      const { Match, NetDev, DHCP = {} } = Object.fromEntries(sections);
      const { Name, MACAddress, PermanentMACAddress = MACAddress } = Match ?? NetDev;
      const name = Name?.[0] ?? NICS.find(({ mac }) => mac === PermanentMACAddress[0]).name;
      return sections.flatMap(([section, values]) => factsOfSection(name, section, values, DHCP));
    }),
  );
}

for (const [dialect, write] of Object.entries(DIALECTS)) {
  test(`generated networks in ${dialect} mean what cloud-init and netplan make of them`, (t) => {
    const texts = fc.sample(network, SAMPLING).map(write);
    for (const [index, units] of renderWithPeers(scratchFolder(t), texts, NICS).entries()) {
      const input = texts[index];
      assert.deepEqual({ input, facts: ourFacts(meaningOf(input, NICS)) }, { input, facts: theirFacts(units) });
    }
  });
}
