import { familyOf } from "../../model/address.ts";
import { type Field, fail, textOf, warn } from "../document/field.ts";
import type { Section } from "../document/section.ts";
import { checkLinkAddress, integerOf, mtuOf, prefixedOf } from "../document/values.ts";
import type { V1_SUBNET } from "./keys.ts";
import { addDns, type LinkDraft, type NetworkDraft } from "./network.ts";
import { readGateway } from "./routes.ts";

// Version 1, OpenStack and Debian's interfaces format all describe a link as a list of subnets.

export const SUBNET_TYPES = [
  "static",
  "static6",
  "dhcp",
  "dhcp4",
  "dhcp6",
  "ipv6_slaac",
  "ipv6_dhcpv6-stateful",
  "ipv6_dhcpv6-stateless",
  "manual",
  "loopback",
] as const;
export type SubnetType = (typeof SUBNET_TYPES)[number];
export type Subnet = Section<(typeof V1_SUBNET.read)[number]>;

/** Applies all of a subnet but its routes, whose keys differ by dialect. */
export function readSubnet(network: NetworkDraft, link: LinkDraft, at: Field, type: SubnetType, given: Subnet): void {
  const metric = given.metric && integerOf(given.metric);
  const address = given.address ?? given.ip_address;
  if (type === "static" || type === "static6") {
    if (!address) fail(at, "a static subnet needs an address");
    const { ip, prefix } = prefixedOf(address, given.prefix ?? given.netmask);
    const cidr = checkLinkAddress(address, `${ip}/${prefix ?? (familyOf(ip) === 4 ? 24 : 64)}`);
    if (prefix === undefined) warn(address, `has no netmask, and is taken as ${cidr}, as cloud-init does`);
    link.addresses.add(cidr);
    readGateway(network, link, given.gateway, familyOf(ip), metric);
  } else {
    // OpenStack tells the address that DHCP or SLAAC will give.
    if (given.address) warn(given.address, `has no effect in a subnet of type ${type}`);
    if (type === "dhcp" || type === "dhcp4") link.dhcp4 = { routeMetric: metric };
    if (type === "dhcp6" || type.startsWith("ipv6_dhcpv6")) link.dhcp6 = { routeMetric: metric };
    if (type === "ipv6_slaac" || type === "ipv6_dhcpv6-stateless") link.acceptRa ??= true;
    readGateway(network, link, given.gateway, undefined, metric);
  }
  addDns(network, given.dns_nameservers, given.dns_search);
  if (given.mtu)
    readMtu(link, given.mtu, type.includes("6") || (address !== undefined && textOf(address).includes(":")));
}

/** To cloud-init, an IPv4 subnet's MTU is the link's, and an IPv6 subnet's is for IPv6 alone. */
function readMtu(link: LinkDraft, field: Field, isIpv6: boolean): void {
  const mtu = mtuOf(field);
  if (mtu === undefined || mtu === link.mtu) return;
  if (isIpv6) {
    warn(field, "has no effect: Talos has no MTU for IPv6 alone");
    return;
  }
  if (link.mtu !== undefined) warn(field, `replaces the link's MTU of ${link.mtu}`);
  link.mtu = mtu;
}
