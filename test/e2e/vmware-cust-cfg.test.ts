import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { TOP } from "../../build/project.ts";
import { interpret } from "../rigs/metadata.ts";
import { scratchFolder, succeed } from "../rigs/scratch.ts";

// Debian's cloud-init and the agent read the same generated files. docs/metadata.md lists where they may differ.

const READ = `
import ipaddress, json, sys
from cloudinit.sources.helpers.vmware.imc.config import Config
from cloudinit.sources.helpers.vmware.imc.config_file import ConfigFile
from cloudinit.sources.helpers.vmware.imc.config_nic import NicConfigurator
def prefix(mask):
    return ipaddress.ip_network("0.0.0.0/" + mask).prefixlen if "." in mask else mask
def link(nic, entry):
    subnets = entry["subnets"]
    return {
        "mac": entry["mac_address"],
        "dhcp": any(subnet["type"] == "dhcp" for subnet in subnets),
        "addresses": [f"{ipaddress.ip_address(s['address'])}/{prefix(s['netmask'])}" for s in subnets if "address" in s],
        "gateway": subnets[0].get("gateway"),
        "isPrimary": nic.primary,
        "isDisabled": nic.ipv4_mode.lower() == "disabled",
        "offers": {4: [g for a in nic.staticIpv4 or [] for g in a.gateways or []], 6: [a.gateway for a in nic.staticIpv6 or [] if a.gateway]},
    }
def read(path):
    config = Config(ConfigFile(path))
    entries = NicConfigurator(config.nics, use_system_devices=False).generate()
    return {
        "hostname": ".".join(filter(None, [config.host_name, config.domain_name])),
        "nameservers": config.name_servers, "search": config.dns_suffixes,
        "links": [link(nic, entry) for nic, entry in zip(config.nics, entries)],
    }
print(json.dumps([read(path) for path in sys.argv[1:]]))
`;

const count = (most) => fc.nat(most);
const FILE = fc.record({
  nics: fc.array(
    fc.record({
      ipv4: fc.constantFrom("static", "static", "dhcp", "disabled"),
      mask: fc.constantFrom("255.255.255.0", "255.255.0.0", "255.255.255.192"),
      gateways: count(2),
      ipv6: count(2),
      hasGateway6: fc.boolean(),
    }),
    { minLength: 1, maxLength: 4 },
  ),
  primary: count(4),
  hasDomain: fc.boolean(),
  servers: count(3),
  suffixes: count(3),
  equals: fc.constantFrom("=", " = ", "\t= "),
  newline: fc.constantFrom("\n", "\r\n", "\n\n# a comment\n"),
});

const upTo = (length, item) => Array.from({ length }, (_, index) => item(index + 1));

function render({ nics, primary, hasDomain, servers, suffixes, equals, newline }): string {
  const sections = nics.flatMap(({ ipv4, mask, gateways, ipv6, hasGateway6 }, index) => [
    `[NIC${index + 1}]`,
    `MACADDR=00:50:56:AA:00:0${index}`,
    "ONBOOT=yes",
    `PRIMARY=${index === primary ? "yes" : "no"}`,
    `IPv4_MODE=${ipv4 === "disabled" ? "DISABLED" : "BACKWARDS_COMPATIBLE"}`,
    `BOOTPROTO=${ipv4 === "static" ? "static" : "dhcp"}`,
    ...(ipv4 === "static" ? [`IPADDR=10.${index}.0.20`, `NETMASK=${mask}`] : []),
    ...(ipv4 === "static" && gateways ? [`GATEWAY=${upTo(gateways, (n) => `10.${index}.0.${n}`).join(", ")}`] : []),
    ...upTo(ipv6, (n) => [`IPv6ADDR|${n}=2001:DB8:${index + 1}:0::2${n}`, `IPv6NETMASK|${n}=${32 + 16 * n}`]).flat(),
    ...(ipv6 && hasGateway6 ? [`IPv6GATEWAY|1=2001:db8:${index + 1}::1`] : []),
  ]);
  const lines = [
    ...["[NETWORK]", "NETWORKING=yes", "HOSTNAME=node-1", ...(hasDomain ? ["DOMAINNAME=example.com"] : [])],
    ...["[NIC-CONFIG]", `NICS=${upTo(nics.length, (n) => `NIC${n}`)}`, ...sections, "[DNS]"],
    ...upTo(servers, (n) => `NAMESERVER|${n}=192.0.2.${n}`),
    ...upTo(suffixes, (n) => `SUFFIX|${n}=d${n}.example`),
    ...["[PASSWORD]", "-PASS=c2VjcmV0", "[DATETIME]", "TIMEZONE=Africa/Abidjan"],
  ];
  return lines.map((line) => line.replace("=", equals) + newline).join("");
}

test("cloud-init and the agent agree on 300 generated files, but for the listed differences", (t) => {
  const folder = scratchFolder(t);
  const texts = fc.sample(FILE, { seed: 1, numRuns: 300 }).map(render);
  const paths = texts.map((text, index) => {
    writeFileSync(join(folder, `${index}.cfg`), text);
    return join(folder, `${index}.cfg`);
  });
  const env = { PYTHONPATH: join(TOP, "_out/peers/netplan/usr/lib/python3/dist-packages") };
  const theirs = JSON.parse(succeed(["unshare", "--net", "/usr/bin/python3", "-B", "-c", READ, ...paths], { env }));

  const differences = new Set();
  for (const [index, { links, ...names }] of theirs.entries()) {
    const { hostname, network } = interpret(texts[index]).value;
    assert.deepEqual({ hostname, nameservers: network.nameservers, search: network.search }, names, texts[index]);
    const firstWith = (family, among = links) => among.find(({ offers }) => offers[family].length > 0);
    const primaries = links.filter(({ isPrimary }) => isPrimary);
    const expected = links.map((link) => {
      const added = {
        "No `PRIMARY` NIC": primaries.length === 0 && link === firstWith(4) && link.offers[4][0],
        "`IPv6GATEWAY`": link === (firstWith(6, primaries) ?? firstWith(6)) && link.offers[6][0],
      };
      for (const [row, applies] of Object.entries({ ...added, "`IPv4_MODE = DISABLED`": link.isDisabled && link.dhcp }))
        if (applies) differences.add(row);
      const gateways = [link.gateway, ...Object.values(added)].filter(Boolean);
      return { mac: link.mac, dhcp: link.dhcp && !link.isDisabled, addresses: link.addresses, gateways };
    });
    const ours = network.links.map(({ mac, dhcp4, addresses, routes }) => {
      assert.ok(routes.every(({ to }) => to.endsWith("/0")));
      return { mac, dhcp: dhcp4 !== undefined, addresses, gateways: routes.map(({ via }) => via) };
    });
    assert.deepEqual(ours, expected, texts[index]);
  }
  const manual = readFileSync(join(TOP, "docs/metadata.md"), "utf8");
  assert.equal([...differences].filter((row) => manual.includes(`| ${row} |`)).length, 3);
});
