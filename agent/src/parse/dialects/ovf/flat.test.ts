import assert from "node:assert/strict";
import { test } from "node:test";
import { interpret, refusalOf, routesOf } from "../../../../../test/rigs/metadata.ts";

const NICS = ["ens192", "ens224"].map((name, index) => ({ name, mac: `00:50:56:aa:00:0${index + 1}` }));
const ADAPTERS = `<ve:EthernetAdapterSection>
<ve:Adapter ve:mac="${NICS[1].mac}" ve:unitNumber="8"/><ve:Adapter ve:mac="${NICS[0].mac}" ve:unitNumber="7"/>
</ve:EthernetAdapterSection>`;

function environment(properties) {
  const lines = Object.entries(properties).map(
    ([key, value]) => `<Property oe:key="guestinfo.${key}" oe:value="${value}"/>`,
  );
  return `<Environment><PropertySection>\n${lines.join("\n")}\n</PropertySection>${ADAPTERS}</Environment>`;
}

const read = (properties) => interpret(environment(properties), NICS).value;
const linksOf = ({ network }) => network.links.map((link) => [link.name, ...link.addresses, ...routesOf(link)]);

test("an appliance's properties describe the first NIC", () => {
  for (const netmask of ["255.255.255.0", "24"]) {
    const given = { ipaddress: "192.0.2.20", netmask, gateway: "192.0.2.1", dns: "192.0.2.53 192.0.2.54" };
    const intent = read({ hostname: "a", domain: "example.com", ...given });
    assert.deepEqual(linksOf(intent), [["ens192", "192.0.2.20/24", "0.0.0.0/0 via 192.0.2.1"]]);
    assert.deepEqual(
      [intent.hostname, intent.network.nameservers, intent.network.search, intent.warnings, intent.nameOnly],
      ["a", ["192.0.2.53", "192.0.2.54"], ["example.com"], [], undefined],
    );
  }
  assert.deepEqual(read({ ipaddress: "DHCP" }).network.links[0].dhcp4, {});
});

test("Rancher's properties describe each NIC, in any order", () => {
  const intent = read({
    "interface.1.route.0.destination": "203.0.113.0/24",
    "interface.1.route.0.gateway": "198.51.100.1",
    "interface.1.ip.0.address": "198.51.100.20/25",
    "interface.0.ip.1.address": "2001:db8::20/64",
    "interface.0.ip.0.netmask": "255.255.255.0",
    "interface.0.ip.0.address": "192.0.2.20",
    "interface.0.route.0.gateway": "192.0.2.1",
    "interface.0.name": "eth0",
    "interface.2.name": "eth2",
    "dns.server.0": "192.0.2.53",
    "dns.domains": "a.example,b.example",
  });
  assert.deepEqual(linksOf(intent), [
    ["ens192", "192.0.2.20/24", "2001:db8::20/64", "0.0.0.0/0 via 192.0.2.1"],
    ["ens224", "198.51.100.20/25", "203.0.113.0/24 via 198.51.100.1"],
  ]);
  assert.deepEqual([intent.network.nameservers, intent.network.search], [["192.0.2.53"], ["a.example", "b.example"]]);
});

test("properties that were left empty state no network, and half of one gets a warning", () => {
  const empty = read({ ipaddress: "0.0.0.0", netmask: "", gateway: "0.0.0.0", "interface.0.name": "eth0" });
  assert.deepEqual([empty.network, empty.warnings], [undefined, []]);
  const half = read({ hostname: "a", gateway: "192.0.2.1" });
  assert.deepEqual(
    [half.network, half.warnings],
    [undefined, ["in, line 3: gateway: has no effect without an address"]],
  );
});

test("an address that is invalid or has no netmask is refused", () => {
  assert.match(refusalOf(environment({ ipaddress: "192.0.2.20" })), /line 2: ipaddress: 192.0.2.20 has no netmask/);
  assert.match(refusalOf(environment({ "interface.0.ip.0.address": "ip:VM Network" })), /is not an IP address/);
});
