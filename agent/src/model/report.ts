import type { Cidr, Family, Ip, Mac } from "./address.ts";

export interface ReportedAddress {
  readonly ip: Ip;
  readonly prefix: number;
  readonly family: Family;
  readonly origin: "metadata" | "static" | "dhcp" | "slaac" | "vip";
  /** The kernel link that holds it, which may be a bond, bridge or VLAN above the NIC. */
  readonly link: string;
}

/** One virtual NIC, with the addresses of the links above it folded in. No two have the same MAC. */
export interface ReportedNic {
  readonly name: string;
  readonly mac: Mac;
  /** Best first. May be empty. */
  readonly addresses: readonly ReportedAddress[];
}

export interface ReportedRoute {
  readonly to: Cidr;
  readonly via?: Ip;
  /** The name of a ReportedNic. */
  readonly nic: string;
  readonly metric: number;
}

/** What the hypervisor is told: filtered and ordered, but not yet cut to any protocol's limits. */
export interface GuestReport {
  readonly hostname?: string;
  readonly domain?: string;
  readonly talosVersion: string;
  /** The NIC with the primary address comes first. */
  readonly nics: readonly ReportedNic[];
  /** The addresses of all NICs, best first: the first is the primary IP. */
  readonly addresses: readonly ReportedAddress[];
  /** Routes of the main table, default routes first. */
  readonly routes: readonly ReportedRoute[];
  readonly nameservers: readonly Ip[];
  readonly searchDomains: readonly string[];
  /** The VIPs that this node holds now. */
  readonly vips: readonly Ip[];
}
