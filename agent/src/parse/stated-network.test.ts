import assert from "node:assert/strict";
import { test } from "node:test";
import { eth0With, interpret, meaningOf, refusalOf, v1With } from "../../../test/rigs/metadata.ts";
import { accepted } from "../../../test/rigs/planning.ts";

// A network that lacks an address takes it from the node, so no slip may read as one.

const ADDRESS = "addresses: [192.0.2.21/24]";
const networkOf = (input) => accepted(interpret(input)).network;
const ovf = (key, text) =>
  `<Environment><PropertySection><Property key="${key}" value="${btoa(text)}"/></PropertySection></Environment>`;
/** Every place where a network config can stand. */
const carriersOf = (text) => [
  { "network-config": text },
  { "network_data.json": text },
  { metadata: `network: "${btoa(text)}"\nnetwork.encoding: base64\n` },
  { metadata: `network:\n${text.replace(/^/gm, "  ")}` },
  { "ovf-env.xml": ovf("network-config", text) },
];

for (const text of [
  "",
  "# filled in later\n",
  "--- {}\n",
  "version: 2\n",
  "version: 1\n",
  "network:\n",
  "network: {version: 2, renderer: networkd}\n",
  "version: 2\nethernets:\n",
  "version: 2\nethernets:\n  eth0:\n",
  "version: 1\nconfig:\n",
  "version: 1\nconfig:\n-\n",
  "config: disabled\n",
  "network: {config: disabled}\n",
  "version: 2\nnics: {eth0: {dhcp4: true}}\n",
  "version: 2\nwifis: {wlan0: {dhcp4: true}}\n",
  '{"links": null, "networks": null, "services": []}',
]) {
  test(`${JSON.stringify(text)} says nothing about the network`, () => {
    for (const files of carriersOf(text)) assert.equal(networkOf(files), undefined, JSON.stringify(files));
  });
}

test("instance metadata alone, or with an interfaces file of comments, says nothing about the network", () => {
  for (const files of [
    { metadata: "local-hostname: a\n" },
    { "meta-data": "network-interfaces: |\n  # none\n  auto eth0\n" },
    { "meta_data.json": '{"network_config": {"content_path": "/content/0000"}}', "content/0000": "# none\n" },
  ]) {
    assert.equal(networkOf(files), undefined);
  }
});

for (const text of ["version: 2\nethernets: {}\n", "version: 1\nconfig: []\n", '{"links": [], "networks": []}']) {
  test(`${JSON.stringify(text)} states a network without links`, () => {
    for (const files of carriersOf(text)) assert.deepEqual(networkOf(files).links, []);
  });
}

test("a byte order mark and a code-page byte in a comment change nothing", () => {
  const saved = (text) => Buffer.from(`\xef\xbb\xbf${text}# caf\xe9\n`, "latin1");
  for (const [name, text] of Object.entries({
    "network-config": `ethernets:\n  eth0: {${ADDRESS}}\n`,
    metadata: `network:\n  ethernets:\n    eth0: {${ADDRESS}}\n`,
    document: "iface eth0 inet static\n  address 192.0.2.21/24\n",
  })) {
    assert.deepEqual(meaningOf({ [name]: saved(text) }), meaningOf({ [name]: text }));
  }
});

const BODY = `{version: 2, ethernets: {eth0: {${ADDRESS}}}}`;
for (const [key, input] of [
  ["netwrok", { metadata: `local-hostname: a\nnetwrok: ${BODY}` }],
  ["netwrok", `netwrok: ${BODY}`],
  ["netwrok", `#cloud-config\nnetwrok: ${BODY}`],
  ["netwrok", { "network-config": `netwrok: ${BODY}` }],
  ["netwrok", { "network-config": `version: 2\nnetwrok: ${BODY}` }],
  ["netwrok", { "ovf-env.xml": ovf("guestinfo.metadata", `netwrok: ${BODY}`) }],
  ["network-confg", { "ovf-env.xml": ovf("network-confg", BODY) }],
  ["network-interface", { "meta-data": "network-interface: iface eth0 inet dhcp" }],
  ["network_confg", { "meta_data.json": '{"network_confg": {"content_path": "/content/0000"}}' }],
  ["ethernet", `ethernet: {eth0: {${ADDRESS}}}`],
  ["ethernet", { "network-config": `version: 2\nethernet: {eth0: {${ADDRESS}}}` }],
  ["confg", { "network-config": "version: 1\nconfg: [{type: physical, name: eth0}]" }],
  ["subnet", v1With("type: physical, name: eth0, subnet: [{type: dhcp}]")],
  ["netwroks", '{"links": [{"id": "a", "name": "eth0"}], "netwroks": [{"link": "a", "type": "ipv4_dhcp"}]}'],
  ["adress", "iface eth0 inet static\n  adress 192.0.2.21/24\n"],
  ["ip", `${eth0With("ip: 192.0.2.21/24")}  eth1: {dhcp4: true}\n`],
  ["ipv4", v1With("type: physical, name: eth0, ipv4: {cidr: 192.0.2.21/24}")],
  ["nics", `version: 2\nbonds: {}\nnics: {eth0: {${ADDRESS}}}\n`],
]) {
  test(`${key} is refused by name in ${JSON.stringify(input).slice(0, 50)}`, () => {
    assert.ok(refusalOf(input).includes(`${key}: unknown key`), refusalOf(input));
  });
}

test("a key that a code-page byte garbles is refused", () => {
  assert.match(refusalOf(Buffer.from(eth0With(`\xa0\xa0${ADDRESS}`), "latin1")), /line 4: .* not UTF-8/);
});

test("unknown keys that cost no address stay warnings", () => {
  for (const input of [
    { metadata: `local-ipv4: 192.0.2.21\nnetwork: ${BODY}` },
    { metadata: `networks: [lan]\nnetwork: ${BODY}` },
    eth0With(ADDRESS, "ntp: 192.0.2.123"),
    eth0With("description: spare"),
  ]) {
    assert.match(meaningOf(input).warnings.join(), /unknown key, ignored/);
  }
});
