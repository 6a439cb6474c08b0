import type { Cidr, Ip, Mac } from "./address.ts";
import type { Refusal } from "./result.ts";
import type { SourceKind } from "./source-kinds.ts";

// Every type here is plain JSON data: an Intent is kept under /run across restarts. It holds no user data.

export interface Route {
  /** A subnet without host bits; a default route is `0.0.0.0/0` or `::/0`. */
  readonly to: Cidr;
  readonly via?: Ip;
  readonly from?: Ip;
  readonly metric?: number;
  readonly mtu?: number;
  /** Absent for the main table. */
  readonly table?: number;
  /** The gateway is reached directly: the input says so, or it lies outside the link's subnets. */
  readonly onLink?: boolean;
}

export interface RoutingRule {
  readonly from?: Cidr;
  readonly to?: Cidr;
  readonly table: number;
  readonly priority?: number;
  readonly mark?: number;
}

/** Present when the link runs this DHCP client. An absent field means the client's default. */
export interface Dhcp {
  readonly routeMetric?: number;
  readonly useRoutes?: boolean;
  readonly useDns?: boolean;
  readonly useHostname?: boolean;
}

/** Bond options under the names of Talos's `machine.network.interfaces[].bond`. Times are in milliseconds. */
export interface BondOptions {
  readonly mode?: string;
  readonly miimon?: number;
  readonly updelay?: number;
  readonly downdelay?: number;
  readonly lacpRate?: string;
  readonly xmitHashPolicy?: string;
  readonly adSelect?: string;
  readonly minLinks?: number;
  readonly arpInterval?: number;
  readonly arpValidate?: string;
  readonly arpAllTargets?: string;
  readonly primaryReselect?: string;
  readonly failOverMac?: string;
  readonly allSlavesActive?: number;
  readonly numPeerNotif?: number;
  readonly packetsPerSlave?: number;
  readonly resendIgmp?: number;
  readonly lpInterval?: number;
}

export interface LinkSettings {
  readonly addresses: readonly Cidr[];
  readonly routes: readonly Route[];
  readonly dhcp4?: Dhcp;
  readonly dhcp6?: Dhcp;
  readonly acceptRa?: boolean;
  readonly mtu?: number;
}

export type VirtualLink =
  | { readonly kind: "bond"; readonly members: readonly string[]; readonly options: BondOptions }
  | { readonly kind: "bridge"; readonly members: readonly string[]; readonly stp?: boolean }
  | { readonly kind: "vlan"; readonly parent: string; readonly vlanId: number }
  | { readonly kind: "vrf"; readonly members: readonly string[]; readonly table: number };

/** All given conditions must hold. Names and drivers are globs. */
export interface NicMatch {
  readonly mac?: Mac;
  readonly name?: string;
  readonly drivers?: readonly string[];
}

/** Where the metadata says something, for messages. */
export type Place = Pick<Refusal, "source" | "line" | "field">;

export interface EthernetIntent {
  readonly kind: "ethernet";
  readonly match: NicMatch;
  /** The name that cloud-init would give the NIC. Nothing is renamed. */
  readonly setName?: string;
  /** The rest of the metadata holds without this NIC. */
  readonly optional?: boolean;
}

/** A link as the metadata describes it. `members` and `parent` hold other links' ids. */
export type LinkIntent = LinkSettings & {
  /** Any text for an ethernet link. For the others it is their name, unless they are `unnamed`. */
  readonly id: string;
  /** A VLAN that takes its name from its parent and its number. */
  readonly unnamed?: boolean;
  /** The MAC that a bond, bridge or VLAN is asked to have. */
  readonly mac?: Mac;
  readonly place?: Place;
} & (EthernetIntent | VirtualLink);

/** A whole network. What it lacks is not wanted. */
export interface Network<Link = LinkIntent> {
  readonly links: readonly Link[];
  readonly nameservers: readonly Ip[];
  readonly search: readonly string[];
  readonly rules: readonly RoutingRule[];
}

export const EMPTY_NETWORK: Network<never> = { links: [], nameservers: [], search: [], rules: [] };

/** What the metadata asks for, in terms that no longer depend on its dialect. */
export interface Intent<Link = LinkIntent> {
  readonly source: { readonly kind: SourceKind; readonly origin: string };
  readonly instanceId?: string;
  readonly hostname?: string;
  /** Absent when the metadata says nothing about the network, which is not the same as wanting none. */
  readonly network?: Network<Link>;
  /** From `h=`, user data or an OVF host name alone. It does not end the search, nor put its source on record. */
  readonly nameOnly?: true;
  /** The host name is the user data's, as the metadata has none. */
  readonly isNamedByUserData?: true;
  /** The guestinfo keys that cloud-init's `redact` names, such as `userdata`. */
  readonly redact: readonly string[];
  readonly warnings: readonly string[];
  /** Those of the warnings that only tell which NIC was taken for a name. They need no action. */
  readonly ofNicNames?: readonly string[];
  /** A link, route or rule that the agent cannot express was left out. A warning says which. */
  readonly partial?: boolean;
}

/** A physical NIC of the machine. */
export interface Nic {
  readonly name: string;
  /** The permanent MAC where the NIC has one. */
  readonly mac: Mac;
  readonly driver?: string;
  readonly altNames?: readonly string[];
}

/**
 * A link tied to this machine. An ethernet link has its NIC's name; `members` and `parent` hold link names.
 * `mac` is empty when the machine's NICs are not known and the metadata gives none.
 */
export type MatchedLink = LinkSettings & {
  readonly name: string;
  /** Stated for this link too, but set only on another, which reaches their gateway. */
  readonly routesSetElsewhere?: readonly Route[];
} & (MatchedEthernet | VirtualLink);

export interface MatchedEthernet {
  readonly kind: "ethernet";
  readonly mac: Mac;
  /** Its entry is optional or a catch-all pattern, so the metadata still holds when this NIC goes away. */
  readonly optional?: true;
}

export type MatchedIntent = Intent<MatchedLink>;

/** The kernel's number for its main routing table. */
export const MAIN_TABLE = 254;
