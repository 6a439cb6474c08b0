import { type Cidr, defaultRoute, familyOf, type Ip, networkOf, parseCidr, parseIp } from "../../../model/address.ts";
import type { BondOptions, Route } from "../../../model/intent.ts";
import { entriesOf, type Field, fail, itemsOf, textOf } from "../../../parse/document/field.ts";

// Talos's platform readers as they are in 1.12.6 and 1.14.0-rc.1, in internal/app/machined/pkg/runtime/v1alpha1/platform/.
// A reader here says what Talos would take from the files, and refuses what makes Talos give up on all of them.

/** What Talos takes of one link. */
export interface LinkReading {
  /** Talos finds a NIC by its MAC. Without one, it takes `name`, or else the link's id, for the NIC's name. */
  hasMac: boolean;
  name?: string;
  readonly dhcp: Set<"dhcp4" | "dhcp6">;
  readsDhcpMetric?: boolean;
  bondOptions?: readonly (keyof BondOptions)[];
  /** The VLAN's parent is taken as a link's name, not as an id. */
  namesParent?: boolean;
}

export interface Reading {
  hostname?: string;
  /** By the link's id in the metadata. */
  readonly links: Map<string, LinkReading>;
  readonly addresses: Set<Cidr>;
  readonly routes: Route[];
  readonly nameservers: Set<Ip>;
  /** Why a link is left out, by its id. */
  readonly skipped: Map<string, string>;
}

export function emptyReading(hostname: string | undefined): Reading {
  return { hostname, links: new Map(), addresses: new Set(), routes: [], nameservers: new Set(), skipped: new Map() };
}

/** Unlike the agent, Talos knows a key by one spelling only. */
export function at(field: Field | undefined, ...path: string[]): Field | undefined {
  const step = (map: Field | undefined, key: string) =>
    map?.value instanceof Map ? entriesOf(map).find((entry) => entry.key === key && entry.value !== "") : undefined;
  return path.reduce(step, field);
}

export function text(field: Field | undefined, ...path: string[]): string | undefined {
  const found = at(field, ...path);
  return found && textOf(found);
}

export function list(field: Field | undefined, ...path: string[]): Field[] {
  const found = at(field, ...path);
  return found === undefined || Array.isArray(found.value) ? itemsOf(found) : fail(found, "Talos needs a list here");
}

export function ip(field: Field): Ip {
  return parseIp(textOf(field)) ?? fail(field, "Talos needs one plain IP address here");
}

export function cidr(field: Field): Cidr {
  return parseCidr(textOf(field)) ?? fail(field, "Talos needs an address with a prefix length here");
}

export function addGateway(reading: Reading, field: Field | undefined): void {
  if (field !== undefined) reading.routes.push({ to: defaultRoute(familyOf(ip(field))), via: ip(field) });
}

/** Talos compares MACs as text. */
export function isPlainMac(mac = ""): boolean {
  return /^(?:[\da-f]{2}:){5}[\da-f]{2}$/i.test(mac);
}

export function isTrue(field: Field | undefined, key: string): boolean {
  return /^(?:true|yes|on|y)$/i.test(text(field, key) ?? "");
}

/** What the vmware and nocloud platforms both take of a link of version 2. */
export function addV2Link(reading: Reading, id: string, link: Field): LinkReading {
  for (const address of list(link, "addresses")) reading.addresses.add(cidr(address));
  for (const server of list(link, "nameservers", "addresses")) reading.nameservers.add(ip(server));
  list(link, "nameservers", "search");
  for (const key of ["gateway4", "gateway6"]) addGateway(reading, at(link, key));
  const dhcp = new Set((["dhcp4", "dhcp6"] as const).filter((key) => isTrue(link, key)));
  const read = { hasMac: isPlainMac(text(link, "match", "macaddress")), dhcp };
  reading.links.set(id, read);
  return read;
}

export function addV2Route(reading: Reading, route: Field): void {
  const via = ip(at(route, "via") ?? fail(route, "Talos needs a via in every route"));
  const to = at(route, "to") ?? fail(route, "Talos needs a to in every route");
  const number = (key: string) => Number(text(route, key)) || undefined;
  reading.routes.push({
    to: textOf(to) === "default" ? defaultRoute(familyOf(via)) : networkOf(cidr(to)),
    via,
    metric: number("metric"),
    table: number("table"),
    onLink: isTrue(route, "on-link"),
  });
}
