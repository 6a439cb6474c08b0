import ipaddr from "ipaddr.js";

// Addresses travel through the agent as canonical text, so that equal values are equal strings.

/** `192.0.2.1` or `2001:db8::1` (RFC 5952). */
export type Ip = string;
/** `192.0.2.21/24`. Host bits are kept. */
export type Cidr = string;
/** `00:50:56:aa:00:01`, in lower case. */
export type Mac = string;
export type Family = 4 | 6;

export function parseIp(text: string): Ip | undefined {
  // ipaddr.js alone would read `010.0.0.1` as octal and accept `10.1`.
  if (!text.includes(":")) return isDottedDecimal(text) ? text : undefined;
  if (text.includes("%")) return undefined;
  if (text.includes(".") && !isDottedDecimal(text.slice(text.lastIndexOf(":") + 1))) return undefined;
  return ipaddr.IPv6.isValid(text) ? ipaddr.IPv6.parse(text).toRFC5952String() : undefined;
}

function isDottedDecimal(text: string): boolean {
  return /^(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.(?!$)|$)){4}$/.test(text);
}

export function parseCidr(text: string): Cidr | undefined {
  const [, address = "", length] = /^([^/]+)\/(\d{1,3})$/.exec(text) ?? [];
  const ip = parseIp(address);
  return ip !== undefined && Number(length) <= hostPrefix(ip) ? `${ip}/${Number(length)}` : undefined;
}

/** Accepts colons, dashes, Cisco's dots or no separator, in either case. */
export function parseMac(text: string): Mac | undefined {
  const forms = /^(?:[\da-f]{2}([:-])(?:[\da-f]{2}\1){4}[\da-f]{2}|(?:[\da-f]{4}\.){2}[\da-f]{4}|[\da-f]{12})$/i;
  return forms.test(text)
    ? text
        .toLowerCase()
        .match(/[\da-f]{2}/g)
        ?.join(":")
    : undefined;
}

export function familyOf(address: Ip | Cidr): Family {
  return address.includes(":") ? 6 : 4;
}

export function ipOf(cidr: Cidr): Ip {
  return cidr.slice(0, cidr.indexOf("/"));
}

export function prefixOf(cidr: Cidr): number {
  return Number(cidr.slice(cidr.indexOf("/") + 1));
}

function hostPrefix(ip: Ip): number {
  return familyOf(ip) === 4 ? 32 : 128;
}

/** The /32 or /128 that holds `ip` alone. */
export function hostCidr(ip: Ip): Cidr {
  return `${ip}/${hostPrefix(ip)}`;
}

export function defaultRoute(family: Family): Cidr {
  return family === 4 ? "0.0.0.0/0" : "::/0";
}

/** The subnet of `cidr`, with its host bits cleared. */
export function networkOf(cidr: Cidr): Cidr {
  const prefix = prefixOf(cidr);
  const bytes = ipaddr
    .parse(ipOf(cidr))
    .toByteArray()
    .map((byte, index) => byte & (0xff00 >> Math.min(8, Math.max(0, prefix - index * 8))));
  const network = ipaddr.fromByteArray(bytes);
  return `${network instanceof ipaddr.IPv6 ? network.toRFC5952String() : network.toString()}/${prefix}`;
}

/** In network order. */
export function bytesOfIp(ip: Ip): number[] {
  return ipaddr.parse(ip).toByteArray();
}

/** Only an IPv4 subnet of more than two addresses has one. */
export function broadcastOf(cidr: Cidr): Ip | undefined {
  return familyOf(cidr) === 4 && prefixOf(cidr) < 31
    ? ipaddr.IPv4.broadcastAddressFromCIDR(cidr).toString()
    : undefined;
}

export function contains(subnet: Cidr, ip: Ip): boolean {
  return familyOf(subnet) === familyOf(ip) && ipaddr.parse(ip).match(ipaddr.parse(ipOf(subnet)), prefixOf(subnet));
}

export function isLinkLocal(ip: Ip): boolean {
  return /^(?:169\.254\.|fe[89ab][\da-f]:)/.test(ip);
}
