import ipaddr from "ipaddr.js";
import type { Ip } from "./address.ts";

/** The prefix length of a netmask such as `255.255.255.0` or `ffff:ffff::`. Undefined if its ones have a gap. */
export function prefixOfMask(mask: Ip): number | undefined {
  return ipaddr.parse(mask).prefixLengthFromSubnetMask() ?? undefined;
}
