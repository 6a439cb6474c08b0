import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { eth0With, meaningOf, refusalOf, routesOf, v1With } from "../../../test/rigs/metadata.ts";

// Files with a flaw that must not cost the node its addresses, and the flaws that are refused all the same.

const ADDRESS = "addresses: [192.0.2.10/24]";
const NETWORK = { "network-config": eth0With(ADDRESS) };

test("a repeated name or id in instance metadata takes its last value, with a warning", () => {
  const text = "instance-id: a\nlocal-hostname: one\ninstance-id: b\nlocal_hostname: two\nzone: x\nzone: y\n";
  for (const input of [text, { "meta-data": text }, { metadata: text }]) {
    const { instanceId, hostname, warnings } = meaningOf(input);
    assert.deepEqual([instanceId, hostname, warnings.length], ["b", "two", 2]);
    assert.match(warnings[0], /line 3: instance-id: replaces the value on line 1/);
  }
  assert.equal(meaningOf({ "meta_data.json": '{"uuid": "a", "uuid": "b"}' }).instanceId, "b");
});

for (const text of [
  eth0With(ADDRESS, "wakeonlan: true", "wakeonlan: false", "emit-lldp: true", "emit-lldp: false"),
  `renderer: networkd\nrenderer: NetworkManager\n${eth0With(ADDRESS)}`,
  `${eth0With(ADDRESS)}bridges: {b: {parameters: {priority: 1, priority: 2, bridge-priority: 3}}}`,
  "iface eth0 inet static\naddress 192.0.2.10/24\nbroadcast 192.0.2.255\nbroadcast 0.0.0.0\n",
]) {
  test(`an ignored key may be repeated in ${JSON.stringify(text.slice(-50))}`, () =>
    assert.deepEqual(meaningOf(text).links.eth0.addresses, ["192.0.2.10/24"]));
}

for (const input of [
  { metadata: "network: {ethernets: {eth0: {}}}\nnetwork: disabled\n" },
  { "meta-data": "network-interfaces: iface eth0 inet dhcp\nnetwork-interfaces:\n" },
  "version: 1\nconfig: [{type: physical, name: eth0}]\nconfig: disabled\n",
  `${eth0With(ADDRESS)}  eth0: {dhcp4: true}\n`,
  `${eth0With(ADDRESS)}ethernets: {}\n`,
  eth0With(ADDRESS, "addresses:"),
  eth0With("mtu: 1500", "mtu: 9000", "mtu: 9000"),
  eth0With("<<: {mtu: 1500, mtu: 9000}"),
  "bonds: {b: {interfaces: [eth0], parameters: {mode: balance-rr, bond-mode: 802.3ad}}}",
  '{"links": [{"id": "a", "name": "eth0", "mtu": 1500, "mtu": 9000}]}',
  "iface eth0 inet static\naddress 192.0.2.10/24\naddress 192.0.2.11/24\n",
]) {
  test(`a network key with two values is refused in ${JSON.stringify(input).slice(-50)}`, () =>
    assert.match(refusalOf(input), /is a duplicate of line \d, with another value/));
}

test("a bad host name or search domain is left out with a warning", () => {
  const { hostname, search, links, warnings, partial } = meaningOf({
    "meta-data": "local-hostname: My VM\n",
    "network-config": eth0With(ADDRESS, "nameservers: {search: [a..example, b.example, '*']}"),
  });
  assert.deepEqual([hostname ?? null, search, links.eth0.addresses], [null, ["b.example"], ["192.0.2.10/24"]]);
  assert.match(
    warnings.join(),
    /"a..example" is not a domain name.*line 1: local-hostname: "My VM" is not a host name/,
  );
  assert.ok(!partial);
  assert.equal(meaningOf("local-hostname: My VM\nhostname: vm\n").hostname, "vm");
});

for (const [network, netmask, address] of [
  ["0.0.0.0", "0.0.0.0", "192.0.2.10/24"],
  ["::", "::", "fd00::5/64"],
  ["0.0.0.0/0", undefined, "192.0.2.10/24"],
]) {
  test(`a route to ${network} with a blank gateway is left out of OpenStack data, and refused elsewhere`, () => {
    const openStack = (gateway) =>
      JSON.stringify({
        links: [{ id: "a", name: "eth0" }],
        networks: [{ link: "a", type: "static", ip_address: address, routes: [{ network, netmask, gateway }] }],
      });
    for (const gateway of [null, "", " ", undefined]) {
      const { links, warnings } = meaningOf(openStack(gateway));
      assert.deepEqual([links.eth0.addresses, links.eth0.routes], [[address], []]);
      assert.match(warnings.join(), /routes\[0\]: this default route is left out, as it has no gateway/);
    }
    for (const blank of ["", "''", "null"]) {
      const route = `destination: "${network}", gateway: ${blank}`;
      const link = (routes) =>
        `type: physical, name: eth0, subnets: [{type: static, address: "${address}", ${routes}}]`;
      assert.match(refusalOf(v1With(link(`routes: [{${route}}]`))), /gateway: is empty/);
      assert.match(refusalOf(v1With(link(""), `type: route, ${route}`)), /gateway: is empty/);
      assert.match(refusalOf(eth0With(`routes: [{to: "${network}", via: ${blank}}]`)), /via: is empty/);
    }
  });
}

test("a blank gateway on another route makes a link route", () => {
  const text = v1With(
    "type: physical, name: eth0, subnets: [{type: dhcp, routes: [{network: 10.0.0.0/8, gateway: ''}]}]",
  );
  assert.deepEqual(routesOf(meaningOf(text).links.eth0), ["10.0.0.0/8"]);
});

const CONFIG = "#cloud-config\nhostname: node-7\n";
const part = (type, body, more = "") => `Content-Type: ${type}\n${more}\n${body}`;
const mime = (boundary, ...parts) =>
  `Content-Type: multipart/mixed;\n boundary="${boundary}"\nMIME-Version: 1.0\n${parts.map((text) => `\n--${boundary}\n${text}`).join("")}\n--${boundary}--\n`;
const BASE64 = "Content-Transfer-Encoding: base64\n";
const archive = (...items) => `#cloud-config-archive\n${items.map((item) => `- ${JSON.stringify(item)}\n`).join("")}`;
const SCRIPT = "#!/bin/sh\nhostname: wrong\n";

for (const [where, userData, name = "node-7"] of [
  ["a text/plain part", mime("A", part('text/plain; charset="us-ascii"', CONFIG), part("text/plain", SCRIPT))],
  ["a part without headers", mime("A", `\n${CONFIG}`)],
  ["a text/plain part in base64", mime("A", part("text/plain", btoa(CONFIG), BASE64))],
  ["a gzipped part", mime("A", part("application/x-gzip", gzipSync(CONFIG).toString("base64"), BASE64))],
  ["a part of a part", mime("A", mime("B", part("text/cloud-config", "hostname: node-7\n")))],
  ["a message with an envelope line", `From nobody Sat Jan  1 00:00:00 2000\n${mime("A", part("text/plain", CONFIG))}`],
  ["an archive", archive({ type: "text/cloud-config", content: "hostname: node-7" }, SCRIPT)],
  ["the last item of an archive", archive("hostname: first", { content: CONFIG })],
  ["an archive in a part", mime("A", part("text/plain", archive(CONFIG)))],
  ["a repeated key", "#cloud-config\nhostname: first\nhostname: node-7\n"],
  ["a script's part", mime("A", part("text/x-shellscript", CONFIG)), null],
  ["a text/plain part that is no cloud-config", mime("A", part("text/plain", "hostname: node-7\n")), null],
  ["a damaged archive", "#cloud-config-archive\n- [secret\n", null],
]) {
  test(`user data gives ${name ? "the" : "no"} host name in ${where}`, () => {
    const { hostname, warnings } = meaningOf({ ...NETWORK, "user-data": userData });
    assert.deepEqual([hostname ?? null, warnings], [name, []]);
  });
}
