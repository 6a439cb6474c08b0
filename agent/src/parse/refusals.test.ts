import assert from "node:assert/strict";
import { test } from "node:test";
import { eth0With, refusalOf, v1With } from "../../../test/rigs/metadata.ts";

const ADDRESS = "addresses: [192.0.2.10/24]";
const route = (fields) => eth0With(ADDRESS, "routes:", `- {${fields}}`);
const subnet = (fields) =>
  v1With("type: nameserver", `type: physical, name: eth0, subnets: [{type: static, ${fields}}]`);
const section = (...lines) => `${eth0With("mtu: 1500")}${lines.join("\n")}`;
const openStack = (links, networks = []) => JSON.stringify({ links, networks }, undefined, 1);
const PORT = { id: "a", ethernet_mac_address: "52:54:00:12:34:56" };

/** The input, the line of its fault, and words of the message. */
const REFUSALS = [
  ["version: 2\n\n# a comment\n\nethernets:\n\teth0: {}\n", 6, "a tab is used for indentation"],
  [eth0With("dhcp4: true", "match: {name: *0}"), 5, "a value that starts with * needs quotation marks"],
  [eth0With("mtu: 1500", "dhcp4: true", "mtu: 9000"), 6, 'the key "mtu" is a duplicate of line 4'],
  [eth0With("mtu: 1500", "MTU: 9000"), 5, "duplicate of line 4"],
  [eth0With("mtu: {{ mtu }}"), 4, "a template that was never filled in"],
  [eth0With("dhcp4:true"), 3, "a key needs a colon and a space"],
  [`${eth0With("dhcp4: true")}---\nversion: 2\n`, 6, "a second YAML document"],
  [{ "network-config": btoa(eth0With("dhcp4: true")) }, 1, "it looks like base64"],
  ['{"ethernets": {"eth0": {\n// the address\n"addresses": ["192.0.2.10/24"]}}}', 2, "a comment must start with #"],
  [`\`\`\`yaml\n${eth0With("dhcp4: true")}\`\`\`\n`, 1, "remove the Markdown code fence"],
  ["version: 3\nethernets: {}\n", 1, 'version: "3" is not version 1 or 2'],
  ["version: 1\nethernets: {eth0: {}}\n", 2, "belongs to version 2"],
  ["network:\n  version: 2\nethernets: {eth0: {}}\n", 3, "must be indented under it"],
  ["version: v1alpha1\nmachine: {}\n", 1, "this is a machine config"],

  [
    eth0With("addresses:", "- 192.0.2.10/24", "- 192.0.2.11"),
    6,
    'ethernets.eth0.addresses[1]: "192.0.2.11" has no prefix',
  ],
  [eth0With("addresses:", "- 192.0.2.10/24", "-"), 6, "is empty"],
  [eth0With("addresses: [192.0.2.256/24]"), 4, '"192.0.2.256/24" is not an IP address'],
  [eth0With("addresses: [192.0.2.010/24]"), 4, "is not an IP address"],
  [eth0With("addresses: [192.0.2.10/33]"), 4, "a valid IPv4 prefix length"],
  [eth0With("addresses: [224.0.0.5/24]"), 4, "not an address that a link can have"],
  [eth0With("addresses: [\u201c192.0.2.10/24\u201d]"), 4, "a typographic dash or quotation mark"],
  [eth0With("adresses: [192.0.2.10/24]"), 4, 'did you mean "addresses"?'],
  [eth0With("dhcp4: maybe"), 4, '"maybe" is not true or false'],
  [eth0With("mtu: 01500"), 4, "remove the leading zero"],
  [eth0With("mtu: 70000"), 4, "from 68 to 65535"],
  [eth0With("match:", "  macaddress: ''"), 5, "does not say which NIC is meant"],
  [eth0With("match: {macaddress: '52:54:00:12:34'}"), 4, "is not a MAC address"],
  [eth0With("match:", "macaddress: 52:54:00:12:34:56"), 4, "match: is empty"],
  [eth0With("match: {path: pci-0}"), 4, "unknown key"],
  [eth0With(ADDRESS, "gateway4: 2001:db8::1"), 5, "cannot use the IPv6 address 2001:db8::1"],
  [eth0With("nameservers: {addresses: [dns.example]}"), 4, "is not an IP address"],
  [section(ADDRESS), 5, "it belongs directly under a link"],
  [eth0With("nameservers:", "  addresses: [192.0.2.53]", "  gateway4: 192.0.2.1"), 6, "directly under a link"],
  [eth0With(ADDRESS, "routes:", "- to: 10.0.0.0/8", "via: 192.0.2.1"), 7, "it belongs in an item of routes"],

  [route("to: 0.0.0.0/0, via: 'fe80::1'"), 6, "the IPv4 route to 0.0.0.0/0 cannot use"],
  [route("to: 0.0.0.0/0, via: ''"), 6, "via: is empty"],
  [route("to: default"), 6, '"default" needs a gateway'],
  [route("via: 192.0.2.1"), 6, "to is missing"],
  [route("to: 10.0.0.0/8, nexthop: 192.0.2.1"), 6, "nexthop: unknown key"],
  [eth0With("routing-policy: [{table: 5}]"), 4, "a rule needs from, to or mark"],
  [`${eth0With(ADDRESS)}  eth1: {${ADDRESS}}\n`, 5, "192.0.2.10 is on both eth0 and eth1"],
  [`${eth0With("dhcp4: y")}  eth1: {dhcp4: y}\nroutes: [{to: 10.0.0.0/8, via: 10.0.0.1}]`, 6, "any of eth0, eth1"],

  [section("bonds: {b: {}}"), 5, "has no members"],
  [section("bonds: {b: {interfaces: [eth0], parameters: {mode: fast}}}"), 5, '"fast" is not one of balance-rr'],
  [section("bonds: {b: {interfaces: [eth0]}}", "bridges: {r: {interfaces: [eth0]}}"), 6, "member of both b and r"],
  [`${eth0With(ADDRESS)}bonds: {b: {interfaces: [eth0]}}`, 3, "cannot have the address 192.0.2.10/24"],
  [section("vlans:", "  a: {id: 1, link: b}", "  b: {id: 2, link: a}"), 6, "is built on itself"],
  [section("vlans:", "  a: {id: 1, link: eth0}", "  b: {id: 1, link: eth0}"), 7, "already defined as a"],
  [section("vlans: {a: {id: 4095, link: eth0}}"), 5, "from 1 to 4094"],
  [section("vrfs: {v: {table: 5, routes: [{to: 10.0.0.0/8, table: 6}]}}"), 5, "6 is not the table of its VRF, 5"],

  [subnet("netmask: 255.0.0.0"), 4, "config[1].subnets[0]: a static subnet needs an address"],
  [subnet("address: 192.0.2.10, netmask: 255.0.255.0"), 4, '"255.0.255.0" is not a valid IPv4 prefix length'],
  [subnet("address: 192.0.2.10/24, netmask: 255.0.0.0"), 4, "disagrees with the address"],
  [v1With("type: physical, name: eth0, address: 192.0.2.10/24"), 3, "it belongs in an item of subnets"],
  [v1With("type: physical, name: eth0", "type: physical, name: eth0"), 4, "defined twice, first on line 3"],
  [v1With("type: wifi"), 3, '"wifi" is not one of physical'],
  [openStack([PORT, PORT]), 8, "the link id a is defined twice"],
  [openStack([PORT], [{ link: "b", type: "ipv4_dhcp" }]), 10, "no link has the id b"],
  ["auto eth0\niface eth0 inet ppp\n", 2, '"inet ppp" is not one of'],
  [{ "meta-data": "instance-id: i\nnetwork-interfaces: |\n  iface eth0 inet static\n  address x\n" }, 4, '"x" is not'],
  ['<Environment>\n<PropertySection>\n<Property key="hostname" value="a', 3, "not valid XML"],
];

for (const [input, line, words] of REFUSALS) {
  test(`line ${line}: ${words}`, () => {
    const message = refusalOf(input);
    assert.ok(message.includes(`, line ${line}: `) && message.includes(words), message);
  });
}

test("a fault in an encoded network names the key that holds it, and the line inside", () => {
  const message = refusalOf({ metadata: `network: ${btoa(eth0With("mtu: big"))}` });
  assert.match(message, /^in: network, line 4: ethernets\.eth0\.mtu: "big"/);
});

test("a message stays one short line of ASCII, whatever the value", () => {
  assert.match(refusalOf(eth0With(`mtu: "\\e[2J\\n\u00e9${"9".repeat(5000)}"`)), /^[ -~]{1,200}$/);
});
