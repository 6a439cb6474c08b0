import { ipBytes } from "./ip-bytes.ts";
import { MAX_SEND_BYTES } from "./link.ts";
import { XdrWriter } from "./xdr.ts";

// The layout and limits are those of open-vm-tools, lib/guestRpc/nicinfo.x.

export interface NicAddress {
  readonly address: string;
  readonly prefix: number;
  /** As in RFC 4293: 2 manual, 4 DHCP, 5 from the link layer. */
  readonly origin?: number;
  /** As in RFC 4293. By default 1, preferred. */
  readonly status?: number;
}

export interface Nic {
  readonly mac: string;
  readonly addresses: readonly NicAddress[];
}

export interface Route {
  readonly destination: string;
  readonly prefix: number;
  readonly nextHop?: string;
  /** A position in `nics`. */
  readonly nicIndex: number;
  readonly metric: number;
}

export interface Dns {
  readonly hostName?: string;
  readonly domainName?: string;
  readonly servers: readonly string[];
  readonly search: readonly string[];
}

/** Put what matters most first in each list: the ends are cut off to fit the host's limits. */
export interface NicInfo {
  readonly nics: readonly Nic[];
  readonly routes: readonly Route[];
  readonly dns?: Dns;
}

/** One item past any of these makes the host reject the whole message. */
export const NIC_INFO_LIMITS = {
  nics: 16,
  addressesPerNic: 2048,
  routes: 100,
  dnsServers: 16,
  searchDomains: 10,
  macBytes: 18,
  nameBytes: 255,
} as const;

/** What is left of a message after `SetGuestInfo  10 `. */
const MAX_XDR_BYTES = MAX_SEND_BYTES - 17;
const V2_ADDRESS_CHARACTERS = 64;
const V2_ADDRESSES_PER_NIC = 64;

function fitsName(name: string | undefined): boolean {
  return name !== undefined && Buffer.byteLength(name) <= NIC_INFO_LIMITS.nameBytes;
}

/** What cannot be sent at all goes first, so that it uses up no place in a list. */
function withinCounts({ nics, routes, dns }: NicInfo, addressesPerNic: number): NicInfo {
  const kept = nics.slice(0, NIC_INFO_LIMITS.nics);
  for (const { mac } of kept) {
    if (Buffer.byteLength(mac) > NIC_INFO_LIMITS.macBytes) throw new TypeError(`not a MAC: ${JSON.stringify(mac)}`);
  }
  return {
    nics: kept.map(({ mac, addresses }) => ({ mac, addresses: addresses.slice(0, addressesPerNic) })),
    routes: routes.filter(({ nicIndex }) => kept[nicIndex] !== undefined).slice(0, NIC_INFO_LIMITS.routes),
    dns: dns && {
      hostName: fitsName(dns.hostName) ? dns.hostName : undefined,
      domainName: fitsName(dns.domainName) ? dns.domainName : undefined,
      servers: dns.servers.slice(0, NIC_INFO_LIMITS.dnsServers),
      search: dns.search.filter(fitsName).slice(0, NIC_INFO_LIMITS.searchDomains),
    },
  };
}

/** The NICs take turns at the bytes that are left, so that a crowded one cannot cost another its first address. */
function withinBytes(info: NicInfo, write: (info: NicInfo) => Buffer, cost: (entry: NicAddress) => number): Buffer {
  const nics = info.nics.map(({ mac }) => ({ mac, addresses: [] as NicAddress[] }));
  let room = MAX_XDR_BYTES - write({ ...info, nics }).length;
  const longest = Math.max(0, ...info.nics.map(({ addresses }) => addresses.length));
  for (let rank = 0; rank < longest && room > 0; rank++) {
    for (const [index, nic] of nics.entries()) {
      const entry = info.nics[index]?.addresses[rank];
      if (entry === undefined) continue;
      room -= cost(entry);
      if (room >= 0) nic.addresses.push(entry);
    }
  }
  return write({ ...info, nics });
}

function writeV3({ nics, routes, dns }: NicInfo): Buffer {
  const xdr = new XdrWriter();
  const number = (value: number) => xdr.number(value);
  const text = (value: string) => xdr.bytes(value);
  const absent = (count: number) => xdr.characters("", count);
  const ip = (address: string) => {
    const bytes = ipBytes(address);
    xdr.number(bytes.length === 4 ? 1 : 2);
    xdr.bytes(bytes);
  };
  xdr.number(3);
  xdr.number(1); // the structure is present
  xdr.list(nics, ({ mac, addresses }) => {
    xdr.bytes(mac);
    xdr.list(addresses, ({ address, prefix, origin, status = 1 }) => {
      ip(address);
      xdr.number(prefix);
      xdr.optional(origin, number);
      xdr.optional(status, number);
    });
    absent(4); // the NIC's own DNS, WINS, DHCPv4 and DHCPv6
  });
  xdr.list(routes, ({ destination, prefix, nextHop, nicIndex, metric }) => {
    ip(destination);
    xdr.number(prefix);
    xdr.optional(nextHop, ip);
    xdr.number(nicIndex);
    xdr.number(0); // the route's type, which open-vm-tools leaves unset too
    xdr.number(metric);
  });
  xdr.optional(dns, ({ hostName, domainName, servers, search }) => {
    xdr.optional(hostName, text);
    xdr.optional(domainName, text);
    xdr.list(servers, ip);
    xdr.list(search, text);
  });
  absent(3); // WINS, DHCPv4 and DHCPv6
  return xdr.finish();
}

function writeV2({ nics }: NicInfo): Buffer {
  const xdr = new XdrWriter();
  xdr.number(2);
  xdr.number(1); // the structure is present
  xdr.list(nics, ({ mac, addresses }) => {
    xdr.characters(mac, NIC_INFO_LIMITS.macBytes);
    xdr.list(addresses, ({ address, prefix }) => {
      xdr.number(ipBytes(address).length === 4 ? 0 : 1);
      xdr.number(0); // not known to be from DHCP
      xdr.characters(address, V2_ADDRESS_CHARACTERS);
      xdr.characters(String(prefix), V2_ADDRESS_CHARACTERS);
    });
  });
  return xdr.finish();
}

/** Version 3, cut to the limits and to 64 KiB. */
export function encodeNicInfo(info: NicInfo, addressesPerNic: number = NIC_INFO_LIMITS.addressesPerNic): Buffer {
  const cost = ({ address, origin }: NicAddress) => (address.includes(":") ? 40 : 28) + (origin === undefined ? 0 : 4);
  return withinBytes(withinCounts(info, Math.min(addressesPerNic, NIC_INFO_LIMITS.addressesPerNic)), writeV3, cost);
}

/** Version 2, for old hosts. It has no routes and no DNS. */
export function encodeNicInfoV2(info: NicInfo): Buffer {
  return withinBytes(withinCounts(info, V2_ADDRESSES_PER_NIC), writeV2, () => 8 + 8 * V2_ADDRESS_CHARACTERS);
}
