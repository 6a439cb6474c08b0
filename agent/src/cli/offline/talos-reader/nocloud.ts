import { parseCidr, parseIp } from "../../../model/address.ts";
import { prefixOfMask } from "../../../model/netmask.ts";
import { entriesOf, type Field, fail, textOf } from "../../../parse/document/field.ts";
import {
  addGateway,
  addV2Link,
  addV2Route,
  at,
  emptyReading,
  ip,
  isPlainMac,
  type LinkReading,
  list,
  type Reading,
  text,
} from "./reading.ts";
import type { TypedPaths } from "./types.ts";

export const NOCLOUD_TYPES: TypedPaths = {
  numbers: new RegExp(
    "^(?:network/)?(?:version|config/(?:mtu|vlan_id|params/(?:bond-miimon|up-delay|down-delay))|vlans/[^/]+/id|" +
      "(?:ethernets|bonds|vlans)/[^/]+/(?:mtu|routes/metric|rout(?:es|ing-policy)/table|" +
      "parameters/(?:mii-monitor-interval|up-delay|down-delay)))$",
  ),
  booleans: /^(?:network\/)?(?:ethernets|bonds|vlans)\/[^/]+\/(?:dhcp[46]|routes\/on-link)$/,
};

const BOND_OPTIONS = ["mode", "lacpRate", "xmitHashPolicy", "miimon"] as const;

/** What the nocloud platform takes from `network-config`. */
export function readAsNoCloud(root: Field, hostname: string | undefined): Reading {
  const network = at(root, "network") ?? root;
  const version = text(network, "version");
  if (version !== "1" && version !== "2") fail(network, "Talos needs version: 1 or version: 2");
  const reading = emptyReading(hostname);
  if (version === "1") for (const entry of list(network, "config")) addV1Entry(reading, entry);
  else addV2(reading, network);
  return reading;
}

function addV2(reading: Reading, network: Field): void {
  for (const link of ["ethernets", "bonds", "vlans"].flatMap((section) => entriesOf(at(network, section)))) {
    const read = addV2Link(reading, link.key, link);
    read.bondOptions = bondOptionsIn(at(link, "parameters"));
    read.namesParent = true;
    for (const route of list(link, "routes")) addV2Route(reading, route);
  }
}

function bondOptionsIn(parameters: Field | undefined): LinkReading["bondOptions"] {
  const numbered = entriesOf(parameters).find(
    ({ key, value }) => /(?:^|bond-)(?:mode|lacp-rate)$|hash-policy$/.test(key) && /^\d$/.test(String(value)),
  );
  if (numbered) fail(numbered, "Talos needs the name of the choice here, not its number");
  const delays = (["up", "down"] as const).filter((way) => at(parameters, `${way}-delay`));
  return [...BOND_OPTIONS, ...delays.map((way) => `${way}delay` as const)];
}

function addV1Entry(reading: Reading, entry: Field): void {
  const type = text(entry, "type");
  if (type === "nameserver") for (const server of list(entry, "address")) reading.nameservers.add(ip(server));
  if (type !== "physical" && type !== "bond" && type !== "vlan") return;
  const mac = text(entry, "mac_address");
  const link: LinkReading = {
    hasMac: isPlainMac(mac),
    dhcp: new Set(),
    bondOptions: type === "bond" ? bondOptionsIn(at(entry, "params")) : [],
  };
  reading.links.set(text(entry, "name") ?? mac?.toLowerCase() ?? "", link);
  for (const subnet of list(entry, "subnets")) {
    const kind = text(subnet, "type");
    if (kind === "dhcp" || kind === "dhcp4") link.dhcp.add("dhcp4");
    if (kind === "ipv6_dhcpv6-stateful") link.dhcp.add("dhcp6");
    if (kind !== "static" && kind !== "static6") continue;
    const address = at(subnet, "address") ?? subnet;
    const mask = parseIp(text(subnet, "netmask") ?? "");
    const cidr = parseCidr(textOf(address)) ?? (mask && `${ip(address)}/${prefixOfMask(mask)}`);
    reading.addresses.add(cidr ?? fail(address, "Talos needs a prefix length here, or a netmask in full"));
    addGateway(reading, at(subnet, "gateway"));
  }
}
