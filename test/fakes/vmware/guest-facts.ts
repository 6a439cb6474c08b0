import { SocketAddress } from "node:net";

/** What vCenter would show, as far as the guest has told. */
export interface GuestFacts {
  hostName?: string;
  nics?: { mac: string; addresses: string[] }[];
  routes?: { to: string; via?: string; nic: number; metric: number }[];
  dns?: { hostName?: string; domain?: string; servers: string[]; search: string[] };
  os?: { shortName?: string; fullName?: string; details?: Record<string, string> };
  disks?: { path: string; free: number; size: number; type: string }[];
  uptimeSeconds?: number;
  toolsBuild?: string;
  toolsVersion?: string;
  capabilities?: string[];
}

/** NicInfo version 3. Like the real decoder, it throws on a list that is too long. */
export function decodeNicInfo(xdr: Buffer): Pick<GuestFacts, "nics" | "routes" | "dns"> {
  let at = 0;
  const skip = (count: number): number => {
    at += count;
    return at - count;
  };
  const word = () => xdr.readUInt32BE(skip(4));
  const bytes = () => {
    const size = word();
    return xdr.subarray(skip(size + (-size & 3))).subarray(0, size);
  };
  const text = () => bytes().toString();
  const optional = <T>(read: () => T) => (word() ? read() : undefined);
  const list = <T>(limit: number, read: () => T): T[] => {
    const length = word();
    if (length > limit) throw new RangeError(`a list of ${length} in NicInfo`);
    return Array.from({ length }, read);
  };
  const ip = () => {
    if (word() === 1) return bytes().join(".");
    const address = bytes().toString("hex", 0, 16).match(/..../g).join(":");
    return new SocketAddress({ address, family: "ipv6" }).address;
  };
  const cidr = () => `${ip()}/${word()}`;
  const dnsAndRest = () => {
    const dns = optional(() => ({
      hostName: optional(text),
      domain: optional(text),
      servers: list(16, ip),
      search: list(10, text),
    }));
    if (word() || word() || word()) throw new RangeError("WINS or DHCP settings in NicInfo");
    return dns;
  };
  if (word() !== 3 || word() !== 1) throw new RangeError("not NicInfo version 3");
  const nics = list(16, () => {
    const mac = text();
    const addresses = list(2048, () => [cidr(), optional(word), optional(word)][0] as string);
    dnsAndRest();
    return { mac, addresses };
  });
  const routes = list(100, () => ({ to: cidr(), via: optional(ip), nic: word(), metric: [word(), word()][1] }));
  const dns = dnsAndRest();
  if (at !== xdr.length) throw new RangeError("bytes after NicInfo");
  return { nics, routes, dns };
}

function cString(bytes: Buffer, start = 0): string {
  return bytes.toString("utf8", start).split("\0")[0];
}

function setGuestInfo(facts: GuestFacts, id: string, value: Buffer): void {
  if (id === "1") facts.hostName = cString(value);
  if (id === "4") facts.toolsBuild = cString(value);
  if (id === "5") facts.os = { ...facts.os, fullName: cString(value) };
  if (id === "6") facts.os = { ...facts.os, shortName: cString(value) };
  if (id === "7") facts.uptimeSeconds = Number(cString(value)) / 100;
  if (id === "10" || (id === "9" && value.readUInt32BE() === 3)) Object.assign(facts, decodeNicInfo(value));
  if (id === "11") {
    const details = Object.fromEntries(
      [...cString(value, 648).matchAll(/(\w+)='(.*?)'/g)].map((pair) => pair.slice(1)),
    );
    facts.os = { shortName: cString(value, 4), fullName: cString(value, 133), details };
  }
}

/** Takes note of a request that the host accepts. Throws if it cannot be decoded. */
export function learn(facts: GuestFacts, request: Buffer): void {
  const [word, ...rest] = cString(request).split(" ");
  if (word === "SetGuestInfo") setGuestInfo(facts, rest[1], request.subarray(`${word}  ${rest[1]} `.length));
  if (word.startsWith("tools.set.version")) facts.toolsVersion = rest.join(" ");
  if (word.startsWith("tools.capability.")) {
    facts.capabilities = [...new Set([...(facts.capabilities ?? []), word.slice("tools.capability.".length)])];
  }
  if (word === "SetGuestDiskInfo") {
    facts.disks = JSON.parse(rest.join(" ")).disks.map(({ name, free, size, fstype }) => ({
      path: Buffer.from(name, "base64").toString(),
      free: Number(free),
      size: Number(size),
      type: fstype,
    }));
  }
}
