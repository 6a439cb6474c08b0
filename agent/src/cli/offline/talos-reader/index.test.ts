import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { eth0With, v1With } from "../../../../../test/rigs/metadata.ts";
import { scratchFolder } from "../../../../../test/rigs/scratch.ts";
import { findMetadata, tieToLinks } from "../inspect-input.ts";
import { talosReaderOf } from "./index.ts";

const ADDRESS = "addresses: [192.0.2.21/24]";
const ROUTE = "routes: [{ to: default, via: 192.0.2.1, metric: 50 }]";
const disc = (network, metaData = "local-hostname: node-1") => ({ "meta-data": metaData, "network-config": network });
const metadata = (network) => `local-hostname: node-1\nnetwork:\n${network.replace(/^(?=.)/gm, "  ")}`;
const guestinfo = (network) => ({ metadata: btoa(metadata(network)) });
const ovf = (key, value) => ({
  "ovf-env.xml": `<Environment><PropertySection><Property oe:key="${key}" oe:value="${btoa(value)}"/></PropertySection></Environment>`,
});
const drive = (link, network = {}) => ({
  "meta_data.json": '{"uuid": "1", "hostname": "node-1"}',
  "network_data.json": JSON.stringify({
    links: [{ id: "tap0", type: "phy", ethernet_mac_address: "00:50:56:aa:00:01", ...link }],
    networks: [{ id: "n", link: "tap0", type: "ipv4", ip_address: "192.0.2.21", netmask: "255.255.255.0", ...network }],
  }),
});

for (const [name, files, platform, misses] of [
  ["a plain disc", disc(eth0With(ADDRESS, ROUTE)), "nocloud", []],
  [
    "search domains, rules and DHCP options",
    disc(eth0With("dhcp4: true", "dhcp4-overrides: { use-dns: false }", "nameservers: { search: [a.example] }")),
    "nocloud",
    [/^use-dns of DHCPv4 on the NIC eth0$/, /^the search domains a\.example$/],
  ],
  [
    "a route without via",
    disc(eth0With(ADDRESS, "routes: [{ to: 10.0.0.0/8 }]")),
    "nocloud",
    [/^all of it: .*needs a via/],
  ],
  ["a gateway off the subnet", disc(eth0With(ADDRESS, "gateway4: 10.0.0.1")), "nocloud", [/needs a link route$/]],
  [
    "an on-link route",
    disc(eth0With(ADDRESS, "routes: [{ to: default, via: 10.0.0.1, on-link: true }]")),
    "nocloud",
    [],
  ],
  [
    "a quoted number",
    disc(eth0With(ADDRESS, 'mtu: "1500"')),
    "nocloud",
    [/^all of it: .*line 5: .*a bare number here$/],
  ],
  ["a repeated key", disc(eth0With(ADDRESS, ADDRESS)), "nocloud", [/no key twice$/]],
  ["a quoted boolean", guestinfo(eth0With('dhcp4: "true"')), "vmware", [/a bare true or false here$/]],
  [
    "a bond's mode by number",
    disc("version: 2\nethernets: { eth0: {} }\nbonds: { bond0: { interfaces: [eth0], parameters: { mode: 4 } } }"),
    "nocloud",
    [/^all of it: .*not its number$/],
  ],
  ["no network-config", { "meta-data": "local-hostname: node-1" }, "nocloud", [/not even the host name$/]],
  [
    "a bridge",
    disc("version: 2\nethernets: { eth0: {} }\nbridges: { br0: { interfaces: [eth0], addresses: [192.0.2.21/24] } }"),
    "nocloud",
    [/^the bridge br0$/, /^the address 192\.0\.2\.21\/24$/],
  ],
  [
    "a subnet's name servers in version 1",
    disc(
      v1With(
        "type: physical, name: eth0, subnets: [{ type: static, address: 192.0.2.21/24, dns_nameservers: [192.0.2.53] }]",
      ),
    ),
    "nocloud",
    [/^the name servers 192\.0\.2\.53$/],
  ],
  ["gateway4 in guestinfo", guestinfo(eth0With(ADDRESS, "gateway4: 192.0.2.1")), "vmware", []],
  [
    "routes in guestinfo",
    guestinfo(eth0With(ADDRESS, ROUTE)),
    "vmware",
    [/^the route to 0\.0\.0\.0\/0 via 192\.0\.2\.1$/],
  ],
  [
    "a set-name",
    guestinfo(eth0With(ADDRESS, "match: { macaddress: '00:50:56:aa:00:01' }", "set-name: ens192")),
    "vmware",
    [/^the NIC eth0, as its set-name does not start with eth$/, /^the address/],
  ],
  [
    "plain guestinfo",
    { metadata: metadata(eth0With(ADDRESS)) },
    "vmware",
    [/it is plain text, and Talos needs base64$/],
  ],
  [
    "gzipped guestinfo",
    { metadata: gzipSync(metadata(eth0With(ADDRESS))).toString("base64") },
    "vmware",
    [/is gzip\+base64/],
  ],
  ["the OVF property metadata", ovf("metadata", metadata(eth0With(ADDRESS))), "vmware", []],
  [
    "another OVF property",
    ovf("network-config", eth0With(ADDRESS)),
    "vmware",
    [/only a vApp property named metadata$/],
  ],
  ["a config drive", drive({}), "openstack", []],
  ["a link type", drive({ type: "dvs" }), "openstack", [/no link of the type "dvs"$/, /^the address/]],
]) {
  test(`what Talos misses of ${name}`, async (t) => {
    const options = { source: join(scratchFolder(t), "source"), root: "" };
    mkdirSync(options.source);
    for (const [file, content] of Object.entries(files)) writeFileSync(join(options.source, file), content);
    const { intent, raw } = await findMetadata(options);
    const reader = talosReaderOf(raw, intent.value, tieToLinks(intent.value, options).value.intent);
    assert.deepEqual([reader.platform, reader.misses.length], [platform, misses.length], reader.misses.join("\n"));
    for (const [index, miss] of misses.entries()) assert.match(reader.misses[index], miss);
  });
}
