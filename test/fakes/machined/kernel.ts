import { isDeepStrictEqual } from "node:util";
import { contains, familyOf, ipOf, isLinkLocal, networkOf, prefixOf } from "../../../agent/src/model/address.ts";
import { type BondSettings, isRefusedByLinux } from "./bonds.ts";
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
  vlanId?: number;
  alias?: string;
  bond?: BondSettings;
}

export interface KernelState {
  links: KernelLink[];
  addresses: Required<ForeignAddress>[];
  routes: RouteSpec[];
}

/** What the kernel holds in one boot that does not follow from Talos's specs. */
export class KernelTables {
  nics: FakeNic[] = [];
  foreignLinks: ForeignLink[] = [];
  foreignAddresses: ForeignAddress[] = [];
  /** The routes that Talos or anyone else has added. */
  routes: RouteSpec[] = [];
  /** An MTU stays when nothing asks for it any more. */
  readonly mtus = new Map<string, number>();
  /** The links that were set up by netlink. */
  readonly raised = new Set<string>();
  /** Addresses and routes that were just deleted. Talos adds those that it still wants in its next pass. */
  readonly deleted = new Set<string>();
  /** What Talos has taken down and made again: a bond whose settings changed, or a route whose scope differs. */
  readonly remade: string[] = [];

  deleteAddress({ link, address }: ForeignAddress): void {
    this.foreignAddresses = this.foreignAddresses.filter((held) => held.link !== link || held.address !== address);
    this.deleted.add(`${link}/${address}`);
  }

  /** Like Talos, it does not look at the route's link. */
  deleteRoute(route: RouteSpec): void {
    this.routes = this.routes.filter((held) => placeOf(held) !== placeOf(route) || held.via !== route.via);
    this.deleted.add(idOf(route));
  }
}

/** One pass of Talos's controllers over the kernel. It says what there then is. */
export type Kernel = (specs: NetworkSpecs, tables: KernelTables) => KernelState;

export function scopeOf(address: string): string {
  if (/^(?:127\.|::1\/)/.test(address)) return "host";
  return familyOf(address) === 6 && isLinkLocal(ipOf(address)) ? "link" : "global";
}

/** Linux refuses a route that is added exclusively, as Talos's are, if another has its table, destination and metric. */
export function placeOf({ table, to, metric }: RouteSpec): string {
  return `${table} ${to} ${metric}`;
}

/** Linux refuses a gateway that no direct route on the link leads to. */
export function isReachable({ link, via }: RouteSpec, routes: RouteSpec[]): boolean {
  return !via || routes.some((route) => route.link === link && !route.via && contains(route.to, via));
}

/** A kernel for one boot: links keep their index for as long as they exist. */
export function simulatedKernel(): Kernel {
  const indexes = new Map<string, number>();
  let lastIndex = 0;
  let before: { specs: NetworkSpecs; addresses: KernelState["addresses"] } | undefined;
  return (specs, tables) => {
    if (before) deleteDropped(before.specs, specs, tables);
    if (before) tables.remade.push(...remadeBetween(before.specs, specs));
    const links = linksOf(specs, tables).map((link) => {
      if (!indexes.has(link.name)) indexes.set(link.name, ++lastIndex);
      return { ...link, index: indexes.get(link.name) ?? 0 };
    });
    const names = new Set(links.map(({ name }) => name));
    for (const name of indexes.keys()) {
      if (names.has(name)) continue;
      for (const table of [indexes, tables.mtus, tables.raised]) table.delete(name);
      tables.foreignAddresses = tables.foreignAddresses.filter(({ link }) => link !== name);
    }
    const addresses = addressesOf(specs, tables, links).filter(({ link }) => names.has(link));
    flushRoutes(tables, links, before?.addresses ?? [], addresses);
    const direct = directRoutes(addresses);
    addRoutes(specs, tables, links, addresses, direct);
    before = { specs, addresses };
    return { links, addresses, routes: [...direct, ...tables.routes] };
  };
}

/** When a spec goes, Talos deletes what it describes, whoever added that and whichever other spec asks for it too. */
function deleteDropped(before: NetworkSpecs, specs: NetworkSpecs, tables: KernelTables): void {
  for (const [id, address] of before.addresses) if (!specs.addresses.has(id)) tables.deleteAddress(address);
  for (const [id, route] of before.routes) {
    if (specs.routes.get(id)?.link !== route.link) tables.deleteRoute(route);
  }
  const isDropped = (name: string) => before.links.get(name)?.kind && !specs.links.get(name)?.kind;
  tables.foreignLinks = tables.foreignLinks.filter(({ name }) => !isDropped(name));
}

function remadeBetween(before: NetworkSpecs, specs: NetworkSpecs): string[] {
  const bonds = [...specs.links.values()].filter(({ name, bond }) => {
    const old = before.links.get(name)?.bond;
    return bond && old && !isDeepStrictEqual(bond, old);
  });
  // Linux lists every IPv6 route as global.
  const routes = [...specs.routes.values()].filter(({ to, scope }) => familyOf(to) === 6 && scope === "link");
  return [...bonds.map(({ name }) => name), ...routes.map(({ to }) => `route ${to}`)];
}

function linksOf(specs: NetworkSpecs, tables: KernelTables): Omit<KernelLink, "index">[] {
  const { nics, foreignLinks, mtus, raised } = tables;
  const base = { type: "ether", kind: "", up: false, mtu: 1500 };
  const links: Omit<KernelLink, "index">[] = [
    { ...base, name: "lo", type: "loopback", mac: "00:00:00:00:00:00", up: true, mtu: 65536 },
    ...nics.map((nic) => ({ ...base, up: raised.has(nic.name), ...nic, ...specs.links.get(nic.name), kind: "" })),
    ...[...specs.links.values()]
      .filter(({ kind, name }) => kind && !nics.some((nic) => nic.name === name))
      .map((spec) => ({ ...base, ...spec })),
  ];
  const find = (name?: string) => links.find((link) => link.name === name);
  for (const link of links) {
    if (isRefusedByLinux(link.bond)) link.up = false;
    if (isRefusedByLinux(find(link.master)?.bond)) link.master = undefined;
  }
  const macOf = (link?: (typeof links)[number]): string | undefined =>
    link && (link.mac ?? macOf(find(link.parent) ?? links.find(({ master }) => master === link.name)));
  for (const [index, link] of links.entries()) link.mac = macOf(link) ?? `02:00:00:00:00:${(index + 16).toString(16)}`;
  // A bond gives its address to every member, which only the permanent address then tells apart.
  for (const link of links) if (find(link.master)?.kind === "bond") link.mac = find(link.master)?.mac;
  const foreign = foreignLinks
    .filter(({ name }) => !find(name))
    .map((link) => ({ ...base, up: true, mac: link.parent && find(link.parent)?.mac, ...link }));
  const all = [...links, ...foreign].filter(({ parent }) => parent === undefined || find(parent));
  for (const link of all) {
    link.mtu = specs.links.get(link.name)?.mtu || (mtus.get(link.name) ?? mtus.get(link.parent ?? "") ?? link.mtu);
    mtus.set(link.name, link.mtu);
  }
  return all;
}

function addressesOf(specs: NetworkSpecs, tables: KernelTables, links: KernelLink[]): KernelState["addresses"] {
  const wanted = [...specs.addresses.values()].filter(({ link, address }) => !tables.deleted.has(`${link}/${address}`));
  const byId = new Map<string, Required<ForeignAddress>>();
  const all: ForeignAddress[] = [...wanted, ...links.flatMap(linkLocalOf), ...tables.foreignAddresses];
  for (const { link, address, flags = ["permanent"], scope = scopeOf(address) } of all) {
    if (!byId.has(`${link}/${address}`)) byId.set(`${link}/${address}`, { link, address, flags, scope });
  }
  return [...byId.values()];
}

/** The EUI-64 address that the kernel gives each link that is up. */
function linkLocalOf({ name, type, mac, up, master }: KernelLink): ForeignAddress[] {
  if (!up || !mac || type !== "ether" || master) return [];
  const [a = 0, b = 0, c = 0, d = 0, e = 0, f = 0] = mac.split(":").map((byte) => Number.parseInt(byte, 16));
  const words = [((a ^ 2) << 8) | b, (c << 8) | 0xff, 0xfe00 | d, (e << 8) | f].map((word) => word.toString(16));
  return [{ link: name, address: `fe80::${words.join(":").replace(/^0:/, "")}/64` }];
}

type Addresses = KernelState["addresses"];

/** A route goes with its link and with its source address. An IPv4 one also goes with the link's last IPv4 address. */
function flushRoutes(tables: KernelTables, links: KernelLink[], before: Addresses, now: Addresses): void {
  const hasIpv4 = (addresses: Addresses, name: string) =>
    addresses.some(({ link, address }) => link === name && familyOf(address) === 4);
  tables.routes = tables.routes.filter(
    ({ link, to, from }) =>
      links.some(({ name, up }) => name === link && up) &&
      (!from || now.some(({ address }) => ipOf(address) === from)) &&
      (familyOf(to) === 6 || hasIpv4(now, link) || !hasIpv4(before, link)),
  );
}

/** The routes that the kernel itself makes for each address. */
function directRoutes(addresses: Addresses): RouteSpec[] {
  return addresses.flatMap(({ link, address, scope }) => {
    const v6 = familyOf(address) === 6;
    const local = { link, to: `${ipOf(address)}/${v6 ? 128 : 32}`, metric: 0, table: "local", protocol: "kernel" };
    if (scope === "host" || prefixOf(address) === (v6 ? 128 : 32)) return [local];
    const to = scope === "link" ? "fe80::/64" : networkOf(address);
    return [local, { link, to, metric: v6 ? 256 : 0, table: "main", protocol: "kernel" }];
  });
}

function addRoutes(
  specs: NetworkSpecs,
  tables: KernelTables,
  links: KernelLink[],
  addresses: Addresses,
  direct: RouteSpec[],
): void {
  // Direct routes lead to the gateways, and a lease takes longer to come than a static route.
  const turn = ({ via, layer }: RouteSpec & { layer: string }) => (via ? (layer === "operator" ? 2 : 1) : 0);
  // Of several routes with one place, the first counts.
  const places = new Map(tables.routes.map((held, index) => [placeOf(held), index] as const).reverse());
  for (const route of [...specs.routes.values()].sort((a, b) => turn(a) - turn(b))) {
    const taken = places.get(placeOf(route)) ?? -1;
    const held = tables.routes[taken];
    if (held?.via === route.via && held?.link === route.link) tables.routes[taken] = route;
    const isFree = !held && !tables.deleted.has(idOf(route));
    const hasSource = !route.from || addresses.some(({ address }) => ipOf(address) === route.from);
    const isUp = links.some(({ name, up }) => name === route.link && up);
    if (isFree && hasSource && isUp && (isReachable(route, direct) || isReachable(route, tables.routes)))
      places.set(placeOf(route), tables.routes.push(route) - 1);
  }
}

function idOf(route: RouteSpec): string {
  return `${placeOf(route)} ${route.via} ${route.link}`;
}

/** Whether the kernel lacks something that a spec asks for only because it was deleted in the last pass. */
export function needsAnotherPass(specs: NetworkSpecs, deleted: Set<string>): boolean {
  return (
    [...specs.addresses.values()].some(({ link, address }) => deleted.has(`${link}/${address}`)) ||
    [...specs.routes.values()].some((route) => deleted.has(idOf(route)))
  );
}
