import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { KEY_TABLES as keys } from "../../../test/rigs/metadata.ts";
import { needs } from "../plan/talos-features.ts";

// Holds the table in docs/metadata.md to the code.

const ROWS = readFileSync(new URL("../../../docs/metadata.md", import.meta.url), "utf8")
  .split(/^## /m)
  .find((section) => section.startsWith("Keys"))
  .split("\n")
  .filter((line) => /^\|[^|]+\| `/.test(line))
  .flatMap((line) => {
    const [, where, names, effect] = line.split("|").map((cell) => cell.trim());
    return names.split(", ").map((name) => ({ where, key: name.replaceAll("`", ""), effect }));
  });

/** The values of the first column under which each list of keys stands. */
const PLACES = {
  GUESTINFO: ["Instance", "Guestinfo"],
  NOCLOUD: ["Instance", "NoCloud"],
  OPENSTACK_META: ["Config drive"],
  OVF: ["OVF", "Flat"],
  FLAT: ["Flat"],
  CUST_NETWORK: ["[NETWORK]"],
  CUST_NIC_CONFIG: ["[NIC-CONFIG]"],
  CUST_NIC: ["[NIC1]"],
  CUST_DNS: ["[DNS]"],
  CUST_SCRIPT: ["[CUSTOM-SCRIPT]"],
  CUST_MISC: ["[MISC]"],
  CUST_CLOUDINIT: ["[CLOUDINIT]"],
  CLOUD_CONFIG: ["User data"],
  WRAPPER: ["Network config"],
  V2: ["v2"],
  V2_LINK: ["v2 link"],
  V2_ETHERNET: ["v2 link", "v2 ethernet"],
  V2_AGGREGATE: ["v2 link", "v2 bond, bridge"],
  V2_VLAN: ["v2 link", "v2 VLAN"],
  V2_VRF: ["v2 link", "v2 VRF"],
  V2_MATCH: ["v2 match"],
  V2_NAMESERVERS: ["v2 nameservers"],
  V2_ADDRESS: ["v2 address"],
  V2_DHCP: ["v2 DHCP overrides"],
  V2_ROUTE: ["v2 route"],
  V2_RULE: ["v2 rule"],
  BOND: ["Bond"],
  BRIDGE: ["Bridge"],
  V1: ["v1"],
  V1_LINK: ["v1 link"],
  V1_BOND: ["v1 link", "v1 bond"],
  V1_BRIDGE: ["v1 link", "v1 bridge"],
  V1_VLAN: ["v1 link", "v1 VLAN"],
  V1_PHYSICAL_PARAMS: ["v1 NIC params"],
  V1_NAMESERVER: ["v1 nameserver"],
  V1_SUBNET: ["v1 subnet"],
  V1_ROUTE: ["v1 route"],
  OPENSTACK: ["OpenStack"],
  OPENSTACK_LINK: ["OpenStack link"],
  OPENSTACK_NETWORK: ["v1 subnet", "OpenStack network"],
  OPENSTACK_ROUTE: ["v1 route", "OpenStack route"],
  OPENSTACK_SERVICE: ["OpenStack service"],
  INTERFACES: ["Interfaces"],
};

/** These are read, but only to decide on a warning. */
const READ_TO_WARN = [
  "v2 link macaddress",
  "v2 ethernet set-name",
  "v2 DHCP overrides use-dns",
  "OpenStack link vlan_mac_address",
];

function listOf({ where, key, effect }) {
  if (effect === "Ignored") return "quiet";
  return effect === "Ignored with a warning" && !READ_TO_WARN.includes(`${where} ${key}`) ? "ignored" : "read";
}

test("the manual has every key, with the effect that it has", () => {
  assert.deepEqual(new Set(ROWS.map(({ where }) => where)), new Set(Object.values(PLACES).flat()));
  for (const [name, table] of Object.entries(keys).filter(([, value]) => "read" in value)) {
    const documented = ROWS.filter(({ where }) => PLACES[name]?.includes(where));
    const actual = ["read", "quiet", "ignored"].flatMap((list) => (table[list] ?? []).map((key) => `${key} ${list}`));
    assert.deepEqual(documented.map((row) => `${row.key} ${listOf(row)}`).sort(), actual.sort(), name);
  }
});

test("the manual's Talos versions are the planner's", () => {
  const featureOf = ({ where, key }) => {
    if (where === "v2 VRF" || key === "vrfs") return "vrfs";
    if (key === "routing-policy" || (where === "v2 rule" && !/^(?:type-of-service|iif|oif)$/.test(key)))
      return "routingRules";
    return { table: "routeTables", "use-hostname": "dhcpDocuments", "use-routes": "dhcpIgnoreRoutes" }[key];
  };
  for (const row of ROWS) {
    const feature = featureOf(row);
    if (feature) assert.equal(row.effect, `Applied from ${needs(feature)}`, row.key);
    else assert.match(row.effect, /^(?:Applied|Left out|Ignored|Ignored with a warning)$/, row.key);
  }
});
