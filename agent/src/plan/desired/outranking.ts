import type { Cidr, Family, Ip } from "../../model/address.ts";
import { bytesOfIp, contains, familyOf, ipOf, parseCidr, parseIp } from "../../model/address.ts";
import type { Route } from "../../model/intent.ts";
import type { Wanted } from "../../model/wanted.ts";
import { MAIN, textAt } from "../config/config-values.ts";
import type { Draft } from "../ledger/draft.ts";
import { configuredNodeSubnets } from "../render/node-settings.ts";

// Talos takes the lowest address of a family as the node IP, so adding an address can move a member's.

/** Those of `addresses` that Talos would choose over one of `nodeIps`, under the user's config. */
export function outrankingAddresses(addresses: readonly Cidr[], nodeIps: readonly Ip[], user: Draft): Ip[] {
  // The second of Talos's two orders puts longer prefixes first, so there any address may win.
  const isByPrefix = sortsByPrefix(user);
  const beats = (ip: Ip, nodeIp: Ip) => familyOf(ip) === familyOf(nodeIp) && (isByPrefix || isLower(ip, nodeIp));
  return addresses
    .map(ipOf)
    .filter((ip) => !nodeIps.includes(ip) && isEligible(ip, user) && nodeIps.some((nodeIp) => beats(ip, nodeIp)));
}

/** The one of `addresses` that Talos would take as the node IP of `family`. */
export function chosenNodeIp(addresses: readonly Cidr[], family: Family, user: Draft): Ip | undefined {
  const length = (address: Cidr) => (sortsByPrefix(user) ? Number(address.split("/")[1]) : 0);
  return addresses
    .filter((address) => familyOf(address) === family && isEligible(ipOf(address), user))
    .sort((a, b) => length(b) - length(a) || (isLower(ipOf(a), ipOf(b)) ? -1 : 1))
    .map(ipOf)[0];
}

/** True if the config lets Talos take `ip` as a node IP. The last subnet or address that has it decides. */
export function isEligible(ip: Ip, user: Draft): boolean {
  const subnets = configuredNodeSubnets(user);
  const last = subnets.findLast((subnet) => {
    const text = subnet.replace(/^!/, "");
    const cidr = parseCidr(text);
    return cidr === undefined ? parseIp(text) === ip : contains(cidr, ip);
  });
  return last === undefined ? subnets.length === 0 : !last.startsWith("!");
}

function sortsByPrefix(user: Draft): boolean {
  return textAt(user.get([MAIN]), "machine", "features", "nodeAddressSortAlgorithm") === "v2";
}

function isLower(ip: Ip, other: Ip): boolean {
  const others = bytesOfIp(other);
  const differences = bytesOfIp(ip).map((byte, index) => byte - (others[index] ?? 0));
  return (differences.find((difference) => difference !== 0) ?? 0) < 0;
}

/** `wanted` without these addresses, and without the routes of a link that has no other address of their family. */
export function withoutAddresses(wanted: Wanted, ips: readonly Ip[]): Wanted {
  if (ips.length === 0) return wanted;
  const links = wanted.links.map((link) => {
    const addresses = link.addresses.filter((address) => !ips.includes(ipOf(address)));
    const has = (list: readonly Cidr[], family: Family) => list.some((address) => familyOf(address) === family);
    const isStranded = ({ to, from }: Route) =>
      ips.includes(from ?? "") || (has(link.addresses, familyOf(to)) && !has(addresses, familyOf(to)));
    return { ...link, addresses, routes: link.routes.filter((route) => !isStranded(route)) };
  });
  return { ...wanted, links };
}
