import ipaddr from "ipaddr.js";
import { type Cidr, familyOf, type Ip, ipOf, prefixOf } from "./address.ts";

/** Returns the owners that have a subnet which holds `ip`. */
export type SubnetIndex<Owner> = (ip: Ip) => ReadonlySet<Owner>;

/** A look-up costs one step per distinct prefix length, however many subnets there are. */
export function indexSubnets<Owner>(
  owners: readonly Owner[],
  subnetsOf: (owner: Owner) => readonly Cidr[],
): SubnetIndex<Owner> {
  const byPrefix = new Map<string, Set<Owner>>();
  const lengths = new Set<number>();
  for (const owner of owners) {
    for (const subnet of subnetsOf(owner)) {
      const key = bitsOf(ipOf(subnet)).slice(0, prefixOf(subnet) + 1);
      lengths.add(key.length);
      byPrefix.set(key, (byPrefix.get(key) ?? new Set()).add(owner));
    }
  }
  const answers = new Map<Ip, ReadonlySet<Owner>>();
  return (ip) => {
    let answer = answers.get(ip);
    if (answer === undefined) {
      const bits = bitsOf(ip);
      const found = [...lengths].flatMap((length) => byPrefix.get(bits.slice(0, length)) ?? []);
      answer = found.length === 1 && found[0] ? found[0] : new Set(found.flatMap((holders) => [...holders]));
      answers.set(ip, answer);
    }
    return answer;
  };
}

/** The family's digit and then the address in binary, so that a subnet is a prefix of its addresses. */
function bitsOf(ip: Ip): string {
  return familyOf(ip) === 4
    ? `4${ip
        .split(".")
        .map((octet) => Number(octet).toString(2).padStart(8, "0"))
        .join("")}`
    : `6${ipaddr.IPv6.parse(ip)
        .parts.map((part) => part.toString(2).padStart(16, "0"))
        .join("")}`;
}
