import assert from "node:assert/strict";
import { test } from "node:test";
import { eth0With, meaningOf, routesOf } from "../../../../../test/rigs/metadata.ts";

const ADDRESS = "addresses: [192.0.2.10/24]";

test("values are read as their field's type, quoted or not", () => {
  const text = eth0With("match: {macaddress: 52:54:00:12:34:56}", 'dhcp4: "Yes"', "dhcp6: off", 'mtu: "9000"');
  const { mac, dhcp4, dhcp6, mtu } = meaningOf(text).links.eth0;
  assert.deepEqual([mac, dhcp4, dhcp6, mtu], ["52:54:00:12:34:56", true, false, 9000]);
});

test("addresses are made canonical, in each form that netplan and people write", () => {
  const text = eth0With(
    "addresses:",
    "- 2001:DB8:0:0::0A/64",
    "- 192.0.2.10/255.255.255.0",
    "- 198.51.100.10/24: {lifetime: forever}",
    "- 192.0.2.10/24",
  );
  const { links, warnings } = meaningOf(text);
  assert.deepEqual([links.eth0.addresses, warnings], [["2001:db8::a/64", "192.0.2.10/24", "198.51.100.10/24"], []]);
});

for (const [route, meaning] of [
  ["to: default, via: 192.0.2.1", "0.0.0.0/0 via 192.0.2.1"],
  ["to: default, via: 'fe80::1', metric: 0", "::/0 via fe80::1 metric 0"],
  ["to: 0.0.0.0/0, scope: link", "0.0.0.0/0"],
  ["to: 10.1.2.3/8, via: 192.0.2.1", "10.0.0.0/8 via 192.0.2.1"],
  ["to: 10.1.2.3, via: 0.0.0.0", "10.1.2.3/32"],
  ["to: 10.0.0.0/8, via: ''", "10.0.0.0/8"],
  ["to: 10.0.0.0/8, table: 254", "10.0.0.0/8"],
  ["to: 10.0.0.0/8, table: 7, from: 192.0.2.10, mtu: 1400", "10.0.0.0/8 table 7 from 192.0.2.10 mtu 1400"],
]) {
  test(`the route {${route}} is ${meaning}`, () => {
    assert.deepEqual(routesOf(meaningOf(eth0With(ADDRESS, `routes: [{${route}}]`)).links.eth0), [meaning]);
  });
}

test("DHCP overrides count only for a client that runs", () => {
  const overrides = "{route-metric: 5, use-routes: 'false', use-dns: no, use-hostname: false}";
  const on = meaningOf(eth0With("dhcp4: true", `dhcp4-overrides: ${overrides}`)).links.eth0;
  assert.deepEqual([on.dhcpRouteMetric, on.dhcpUseRoutes, on.dhcpUseDns, on.dhcpUseHostname], [5, false, false, false]);
  const off = meaningOf(eth0With("dhcp6: true", "dhcp6-overrides:", `dhcp4-overrides: ${overrides}`)).links.eth0;
  assert.deepEqual([off.dhcp4, off.dhcpRouteMetric, off.dhcpUseRoutes], [false, undefined, true]);
});

test("name servers and domains of all links are merged in order, without repeats", () => {
  const first = eth0With("nameservers: {addresses: [192.0.2.54], search: [B.example.]}");
  const { nameservers, search } = meaningOf(
    `${first}  eth1:\n    nameservers: {addresses: "192.0.2.53, 192.0.2.54", search: a.example b.example}`,
  );
  assert.deepEqual(nameservers, ["192.0.2.54", "192.0.2.53"]);
  assert.deepEqual(search, ["B.example", "a.example"]);
});

test("bonds, VLANs and bridges stack in any order, with netplan's units and the kernel's numbers", () => {
  const { links } = meaningOf(`bridges: {br0: {interfaces: [v7], parameters: {forward-delay: 4}}}
vlans: {v7: {id: 7, link: bond0}}
bonds: {bond0: {interfaces: [a, eth1], parameters: {mode: 4, lacp-rate: 1, mii-monitor-interval: 0.1s, up-delay: 200ms}}}
ethernets: {a: {match: {name: eth0}}}`);
  assert.deepEqual([links.br0.members, links.br0.stp], [["v7"], true]);
  assert.deepEqual([links.v7.parent, links.v7.vlanId, links.bond0.members], ["bond0", 7, ["eth0", "eth1"]]);
  assert.deepEqual(links.bond0.bondOptions, { mode: "802.3ad", miimon: 100, updelay: 200, lacpRate: "fast" });
});

test("a rule's table is its own, its VRF's or the main one", () => {
  const { rules } = meaningOf(`${eth0With("routing-policy: [{from: 192.0.2.10}, {mark: 0x10, table: 7, priority: 5}]")}
vrfs: {blue: {table: 9, interfaces: [eth1], routing-policy: [{to: 10.1.0.1/16}]}}`);
  assert.deepEqual(rules, [
    { from: "192.0.2.10/32", to: null, table: 254, priority: null },
    { from: null, to: null, table: 7, priority: 5, mark: 16 },
    { from: null, to: "10.1.0.0/16", table: 9, priority: null },
  ]);
});

test("a VM-wide route goes to the link with its gateway, or else to the only one with DHCP", () => {
  const { links } = meaningOf(`${eth0With(ADDRESS)}  eth1: {dhcp4: true}
routes: [{to: 10.0.0.0/8, via: 192.0.2.1}, {to: 172.16.0.0/12, via: 198.51.100.1}]`);
  assert.deepEqual(routesOf(links.eth0), ["10.0.0.0/8 via 192.0.2.1"]);
  assert.deepEqual(routesOf(links.eth1), ["172.16.0.0/12 via 198.51.100.1"]);
});

for (const [what, text, warning] of [
  ["a blackhole route", eth0With(ADDRESS, "routes: [{to: 10.0.0.0/8, type: blackhole}]"), /line 5: .*type blackhole/],
  ["a rule by input link", eth0With(ADDRESS, "routing-policy: [{from: 10.0.0.0/8, iif: eth0}]"), /line 5: .*iif/],
  ["a tunnel and its VLAN", `${eth0With(ADDRESS)}tunnels: {t: {}}\nvlans: {v: {id: 1, link: t}}`, /line 6: vlans\.v/],
]) {
  test(`${what} is left out, and the rest holds`, () => {
    const { links, rules, partial, warnings } = meaningOf(text);
    assert.deepEqual([Object.keys(links), links.eth0.addresses], [["eth0"], ["192.0.2.10/24"]]);
    assert.deepEqual([links.eth0.routes, rules, partial], [[], [], true]);
    assert.match(warnings.at(-1), warning);
  });
}

for (const [line, warning] of [
  ["link-local: []", /link-local: has no effect on Talos/],
  ["dhcp-identifier: duid", /dhcp-identifier: has no effect on Talos/],
  ["dhcp-identifier: mac", /^$/],
  ["wakeonlan: true", /^$/],
  ["colour: blue", /colour: unknown key, ignored/],
  ["macaddress: 52:54:00:12:34:56", /to choose a NIC by its MAC, put this under match/],
  ["set-name: lan0", /the NIC stays eth0/],
  ["nameservers: {search: ['~corp.example']}", /routing-only domain/],
]) {
  test(`"${line}" changes nothing, and warns with ${warning}`, () => {
    const { links, search, partial, warnings } = meaningOf(eth0With(ADDRESS, line));
    assert.deepEqual([links, search, partial], [meaningOf(eth0With(ADDRESS)).links, [], undefined]);
    assert.match(warnings.join(), warning);
  });
}

test("these leave the network alone", () => {
  const manual = eth0With(ADDRESS, "activation-mode: manual");
  for (const text of ["# none\n", "{}", "network:", "network: {config: disabled}", "version: 1\nconfig: []", manual]) {
    assert.deepEqual(meaningOf({ "network-config": text }).links, {}, text);
  }
});
