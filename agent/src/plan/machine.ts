import type { Cidr, Family, Ip } from "../model/address.ts";
import type { ReportedAddress } from "../model/report.ts";
import { type LayeredName, type LinkStatus, ownMac } from "../model/snapshot.ts";

/** What the planner has to know of the machine. */
export interface Machine {
  readonly talosVersion: string;
  /** The oldest release that has to load the config: the one that a rollback would boot. By default, this one. */
  readonly oldestTalos?: string;
  readonly links: readonly LinkStatus[];
  /** Offline and without a list of NICs: `links` is made up from the metadata. */
  readonly areLinksGuessed?: boolean;
  /** Names of links that the platform or the kernel command line configures. */
  readonly platformLinks: readonly string[];
  /** The DHCPv4 clients that the platform, the kernel command line or our value in META has set up. */
  readonly platformClients?: readonly { readonly link: string; readonly hasIdentifier?: boolean }[];
  /** Undefined unless we may use META's network key. */
  readonly leasedNames?: LeasedNames;
  readonly uuid?: string;
  /** The name that the node has now, with its domain. */
  readonly hostname?: string;
  /** Lower-case hex. */
  readonly sha256: (text: string) => string;
}

/** The host names that come with DHCP leases. They outrank the name in META's network key. */
export interface LeasedNames {
  readonly given: readonly LayeredName[];
  /** The links whose clients our value of that key tells to skip the name. */
  readonly skipped: readonly string[];
}

/** What the kernel has now. Only node IP pins and a release depend on it. */
export interface LiveNetwork {
  /** The node's own addresses, best first. */
  readonly addresses: readonly ReportedAddress[];
  readonly defaultRoutes: readonly DefaultRoute[];
}

/** A DHCPv4 lease that the kernel has. */
export interface Lease {
  readonly link: string;
  readonly ip: Ip;
  /** It comes from Talos's default DHCP, which stops on any NIC that a config or META lists. */
  readonly isDefault: boolean;
}

/** What a node has that no config gave it. */
export interface GivenByOthers {
  readonly addresses: readonly { readonly link: string; readonly address: Cidr }[];
  readonly nameservers: readonly Ip[];
}

export interface DefaultRoute {
  readonly link: string;
  readonly family: Family;
  readonly metric: number;
}

/** Not by `localeCompare`, which loads ICU's collation tables. */
export function byMac(a: LinkStatus, b: LinkStatus): number {
  const [first, second] = [ownMac(a) ?? "", ownMac(b) ?? ""];
  return first < second ? -1 : Number(first > second);
}

/** What Talos gives a lease, and a route of the config that has no metric. */
export const TALOS_METRIC = 1024;

export const NO_LIVE_NETWORK: LiveNetwork = { addresses: [], defaultRoutes: [] };

export function isDefaultRoute({ to, table }: { readonly to: Cidr; readonly table?: number | string }): boolean {
  return to.endsWith("/0") && (table === undefined || table === "main");
}

/** Talos derives such a name from the node's identity in STATE, so no change of the network alters it. */
export function isStableName(name: string): boolean {
  return /^talos-[0-9a-z]{3}-[0-9a-z]{3}$/.test(name);
}
