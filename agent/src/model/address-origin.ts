import { type Cidr, familyOf, hostCidr, type Ip, ipOf, prefixOf } from "./address.ts";
import type { ReportedAddress } from "./report.ts";
import type { AddressStatus, Snapshot } from "./snapshot.ts";

export interface KnownAddresses {
  /** The static addresses that the metadata gives. */
  readonly metadata: readonly Ip[];
  /** The VIPs that Talos's operators have named so far: it drops a VIP's operator a moment before its address. */
  readonly vips: readonly Ip[];
  /** What `addressesOfTalos` gives. */
  readonly ofTalos?: ReadonlySet<Cidr>;
}

/**
 * `foreign`: Talos did not ask for it. On a NIC that is kube-vip's address, on a CNI link the CNI's own.
 * `removed`: Talos has taken it off the link, and goes on listing it for a moment.
 */
export type Origin = ReportedAddress["origin"] | "foreign" | "removed";

/** The addresses that Talos or the agent asks for, and those that one did `earlier` and that are listed ever since. */
export function addressesOfTalos(
  snapshot: Snapshot,
  earlier: ReadonlySet<Cidr> | undefined,
  metadata: readonly Ip[] = [],
): ReadonlySet<Cidr> {
  const stillListed = snapshot.addresses.filter(
    ({ address }) => earlier?.has(address) || metadata.includes(ipOf(address)),
  );
  return new Set([...snapshot.addressSpecs, ...stillListed].map(({ address }) => address));
}

/** Returns a function that tells where an address came from. The prefix length alone never decides that. */
export function addressOrigins(snapshot: Snapshot, known: KnownAddresses): (address: AddressStatus) => Origin {
  const vips = new Set(snapshot.operators.flatMap((operator) => operator.vip ?? []));
  const metadata = new Set(known.metadata);
  const specs = new Map(snapshot.addressSpecs.map((spec) => [spec.address, spec]));
  return (status) => {
    const ip = ipOf(status.address);
    const { layer, announced } = specs.get(status.address) ?? {};
    if (vips.has(ip)) return "vip";
    if (metadata.has(ip)) return "metadata";
    if (layer === undefined && isSlaac(status)) return "slaac";
    if (layer === undefined) return known.ofTalos?.has(status.address) ? "removed" : "foreign";
    if (layer !== "operator") return "static";
    // Watches keep no order between them, so a VIP's operator may be missing from the Snapshot that has its address.
    if (status.address !== hostCidr(ip)) return "dhcp";
    const leased = snapshot.operators.some((operator) => operator.kind === `dhcp${familyOf(ip)}`);
    return announced || known.vips.includes(ip) || !leased ? "vip" : "dhcp";
  };
}

function isSlaac({ address, flags }: AddressStatus): boolean {
  // The kernel gives an address from a router advertisement a lifetime, unless the router says "forever".
  const automatic = flags.includes("mngmtmpaddr") || !flags.includes("permanent");
  return familyOf(address) === 6 && prefixOf(address) === 64 && automatic;
}
