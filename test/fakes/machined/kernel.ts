import { contains, familyOf, ipOf, isLinkLocal, networkOf, prefixOf } from "../../../agent/src/model/address.ts";
import type { NetworkSpecs, RouteSpec } from "./network-specs.ts";
import type { FakeNic, ForeignAddress, ForeignLink } from "./options.ts";

export interface KernelLink extends Omit<FakeNic, "mac"> {
  index: number;
  type: string;
  kind: string;
  mac?: string;
  up: boolean;
  mtu: number;
  master?: string;
  parent?: string;
  alias?: string;
}

export interface KernelState {
  links: KernelLink[];
  addresses: Required<ForeignAddress>[];
  routes: RouteSpec[];
}

export interface Hardware {
  nics: FakeNic[];
  foreignLinks: ForeignLink[];
  foreignAddresses: ForeignAddress[];
}

/** Carries out what Talos wants, and says what there then is. */
export type Kernel = (specs: NetworkSpecs, hardware: Hardware) => KernelState;

export function scopeOf(address: string): string {
  if (/^(?:127\.|::1\/)/.test(address)) return "host";
  return familyOf(address) === 6 && isLinkLocal(ipOf(address)) ? "link" : "global";
}

/** A kernel for one boot: links keep their index for as long as they exist. */
export function simulatedKernel(): Kernel {
  const indexes = new Map<string, number>();
  let lastIndex = 0;
  return (specs, hardware) => {
    const links = linksOf(specs, hardware).map((link) => {
      if (!indexes.has(link.name)) indexes.set(link.name, ++lastIndex);
      return { ...link, index: indexes.get(link.name) ?? 0 };
    });
    const names = new Set(links.map(({ name }) => name));
    for (const name of indexes.keys()) if (!names.has(name)) indexes.delete(name);
    const addresses = [...specs.addresses.values(), ...links.flatMap(linkLocalOf), ...hardware.foreignAddresses]
      .filter(({ link }) => names.has(link))
      .map(({ link, address, flags = ["permanent"], scope = scopeOf(address) }: ForeignAddress) => ({
        link,
        address,
        flags,
        scope,
      }));
    return { links, addresses, routes: routesOf(specs, addresses) };
  };
}

function linksOf(specs: NetworkSpecs, { nics, foreignLinks }: Hardware): Omit<KernelLink, "index">[] {
  const base = { type: "ether", kind: "", up: false, mtu: 1500 };
  const links: Omit<KernelLink, "index">[] = [
    { ...base, name: "lo", type: "loopback", mac: "00:00:00:00:00:00", up: true, mtu: 65536 },
    ...nics.map((nic) => ({ ...base, ...nic, ...specs.links.get(nic.name), kind: "" })),
    ...[...specs.links.values()]
      .filter(({ kind, name }) => kind && !nics.some((nic) => nic.name === name))
      .map((spec) => ({ ...base, ...spec })),
  ];
  const find = (name?: string) => links.find((link) => link.name === name);
  const macOf = (link?: (typeof links)[number]): string | undefined =>
    link && (link.mac ?? macOf(find(link.parent) ?? links.find(({ master }) => master === link.name)));
  for (const [index, link] of links.entries()) link.mac = macOf(link) ?? `02:00:00:00:00:${(index + 16).toString(16)}`;
  // A bond gives its address to every member, which only the permanent address then tells apart.
  for (const link of links) if (find(link.master)?.kind === "bond") link.mac = find(link.master)?.mac;
  return [
    ...links.filter(({ parent }) => parent === undefined || find(parent)),
    ...foreignLinks.map((link) => ({ ...base, up: true, ...link })),
  ];
}

/** The EUI-64 address that the kernel gives each link that is up. */
function linkLocalOf({ name, type, mac, up, master }: KernelLink): ForeignAddress[] {
  if (!up || !mac || type !== "ether" || master) return [];
  const [a = 0, b = 0, c = 0, d = 0, e = 0, f = 0] = mac.split(":").map((byte) => Number.parseInt(byte, 16));
  const words = [((a ^ 2) << 8) | b, (c << 8) | 0xff, 0xfe00 | d, (e << 8) | f].map((word) => word.toString(16));
  return [{ link: name, address: `fe80::${words.join(":").replace(/^0:/, "")}/64` }];
}

function routesOf(specs: NetworkSpecs, addresses: KernelState["addresses"]): RouteSpec[] {
  const routes: RouteSpec[] = [];
  for (const { link, address, scope } of addresses) {
    const v6 = familyOf(address) === 6;
    routes.push({ link, to: `${ipOf(address)}/${v6 ? 128 : 32}`, metric: 0, table: "local" });
    if (scope === "host" || prefixOf(address) === (v6 ? 128 : 32)) continue;
    routes.push({ link, to: scope === "link" ? "fe80::/64" : networkOf(address), metric: v6 ? 256 : 0, table: "main" });
  }
  const wanted = [...specs.routes.values()].filter(({ link }) => addresses.some((address) => address.link === link));
  routes.push(...wanted.filter(({ via }) => !via));
  // The kernel refuses a gateway that no route on the link leads to.
  const reachable = ({ link, via }: RouteSpec): boolean =>
    via !== undefined && routes.some((route) => route.link === link && contains(route.to, via));
  return [...routes, ...wanted.filter(reachable)];
}
