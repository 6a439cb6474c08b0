import { type Family, familyOf, ipOf, parseMac } from "../../model/address.ts";
import type { LinkIntent, Network } from "../../model/intent.ts";
import { listSome, quoteName } from "../../model/quote.ts";
import { indexSubnets } from "../../model/subnet-index.ts";
import { fail, leaveOut, type Notes, placeOf, textOf, warn } from "../document/field.ts";
import { nicNameOf } from "../document/values.ts";
import { addLink, hasFamily, type LinkDraft, type NetworkDraft, skipLink } from "./network.ts";
import { checkUnknownKeys } from "./unknown-keys.ts";

/** Checks what no single entry shows, and gives the Intent's network if the metadata states one. */
export function finishNetwork(network: NetworkDraft, notes: Notes): Network | undefined {
  if (!network.isStated) return undefined;
  resolveReferences(network);
  checkMembers(network);
  const links = [...network.links.values()];
  checkAddresses(links);
  placeLooseRoutes(network, links);
  warnOfNewMacs(links);
  checkUnknownKeys(notes.unknownKeys, links);
  return {
    links: links.map(toIntent),
    rules: [...new Map(network.rules.map((rule) => [JSON.stringify(rule), rule])).values()],
    nameservers: [...network.nameservers],
    search: [...network.search.values()],
  };
}

function toIntent({ id, at, shape, addresses, newMac, ...settings }: LinkDraft): LinkIntent {
  const mac = newMac && shape.kind !== "ethernet" ? parseMac(textOf(newMac)) : undefined;
  return { id, ...shape, ...settings, mac, addresses: [...addresses], place: placeOf(at) };
}

/** Makes every member and parent the id of a link, and leaves out what rests on a link that was left out. */
function resolveReferences(network: NetworkDraft): void {
  const renamed = new Map<string, string>();
  for (const { id, shape } of network.links.values()) {
    if (shape.kind === "ethernet" && shape.setName) renamed.set(shape.setName, id);
  }
  const open = new Set<LinkDraft>();
  const done = new Set<LinkDraft>();

  function resolve(name: string, user: LinkDraft): string | undefined {
    if (network.skipped.has(name)) return undefined;
    // As in cloud-init, a link that is used and never defined is the NIC of that name.
    const link =
      network.links.get(name) ??
      network.links.get(renamed.get(name) ?? name) ??
      addLink(network, name, user.at, { kind: "ethernet", match: { name: nicNameOf(user.at, name) } });
    visit(link);
    return network.skipped.has(link.id) ? undefined : link.id;
  }

  function visit(link: LinkDraft): void {
    const { shape } = link;
    if (done.has(link) || shape.kind === "ethernet") return;
    if (open.has(link)) fail(link.at, `the link ${quoteName(link.id)} is built on itself`);
    open.add(link);
    const wanted = shape.kind === "vlan" ? [shape.parent] : shape.members;
    const found = [...new Set(wanted.flatMap((name) => resolve(name, link) ?? []))];
    const [first] = found;
    if (first === undefined && wanted.length > 0) {
      network.links.delete(link.id);
      skipLink(network, link.id, link.at, `${listSome(wanted.map(quoteName))}, on which it is built`);
    } else {
      link.shape = shape.kind === "vlan" ? { ...shape, parent: first ?? shape.parent } : { ...shape, members: found };
    }
    done.add(link);
  }

  for (const link of [...network.links.values()]) visit(link);
}

function checkMembers(network: NetworkDraft): void {
  const masters = new Map<string, string>();
  const vlans = new Map<string, string>();
  for (const link of network.links.values()) {
    const { id, at, shape } = link;
    if (shape.kind === "ethernet") continue;
    if (shape.kind === "vlan") {
      const vlan = `VLAN ${shape.vlanId} on ${quoteName(shape.parent)}`;
      const twin = vlans.get(`${shape.vlanId} ${shape.parent}`);
      if (twin !== undefined) fail(at, `${vlan} is already defined as ${quoteName(twin)}`);
      vlans.set(`${shape.vlanId} ${shape.parent}`, id);
      continue;
    }
    if (shape.kind === "bond" && shape.members.length === 0) fail(at, `the bond ${id} has no members`);
    for (const name of shape.members) {
      const other = masters.get(name);
      if (other !== undefined) fail(at, `${quoteName(name)} is a member of both ${other} and ${id}`);
      masters.set(name, id);
      const member = network.links.get(name);
      if (member && shape.kind !== "vrf") checkPort(member, link);
    }
  }
}

/** A port of a bond or bridge hands all its traffic to that link, and Talos refuses any addressing on it. */
function checkPort(port: LinkDraft, master: LinkDraft): void {
  const [address] = port.addresses;
  const membership = `${quoteName(port.id)} is a member of the ${master.shape.kind} ${master.id}`;
  if (address !== undefined || port.routes.length > 0) {
    const reason = `${membership}, so it cannot have ${address ? `the address ${address}` : "routes"}`;
    // Without addresses of its own, the master was probably meant to have these, and the node would be cut off.
    if (!hasFamily(master, 4) && !hasFamily(master, 6)) fail(port.at, reason);
    leaveOut(port.at, reason);
    port.addresses.clear();
    port.routes.length = 0;
  }
  if (port.dhcp4 || port.dhcp6) warn(port.at, `DHCP has no effect, as ${membership}`);
  port.dhcp4 = undefined;
  port.dhcp6 = undefined;
}

function checkAddresses(links: readonly LinkDraft[]): void {
  const vrfs = new Map(
    links.flatMap(({ id, shape }) =>
      shape.kind === "vrf" ? shape.members.map((member) => [member, id] as const) : [],
    ),
  );
  const holders = new Map<string, LinkDraft>();
  for (const link of links) {
    for (const address of link.addresses) {
      // An IPv6 link-local address means something on its own link only, and any address in its own VRF only.
      if (address.startsWith("fe80:")) continue;
      const key = `${ipOf(address)} ${vrfs.get(link.id) ?? ""}`;
      const holder = holders.get(key);
      if (holder === link) fail(link.at, `the address ${ipOf(address)} is given with two prefix lengths`);
      if (holder)
        fail(link.at, `the address ${ipOf(address)} is on both ${quoteName(holder.id)} and ${quoteName(link.id)}`);
      holders.set(key, link);
    }
  }
}

/** A route that names no link goes where its gateway is: in a static subnet, or else on the only link it can be on. */
function placeLooseRoutes(network: NetworkDraft, links: readonly LinkDraft[]): void {
  if (network.looseRoutes.length === 0) return;
  const holdersOf = indexSubnets(links, (link) => [...link.addresses]);
  const fallbacks = (family: Family) => {
    const leased = links.filter((link) => (family === 4 ? link.dhcp4 : link.dhcp6));
    return leased.length > 0 ? leased : links.filter((link) => hasFamily(link, family));
  };
  const possible = { 4: fallbacks(4), 6: fallbacks(6) };
  for (const { route, at } of network.looseRoutes) {
    const holders = route.via === undefined ? [] : [...holdersOf(route.via)];
    const candidates = holders.length > 0 ? holders : possible[familyOf(route.to)];
    const [link, other] = candidates;
    const subject = `the route to ${route.to}${route.via ? ` via ${route.via}` : ""}`;
    if (!link) fail(at, `${subject} belongs to no link: none has IPv${familyOf(route.to)}`);
    if (other)
      fail(
        at,
        `${subject} could belong to any of ${listSome(candidates.map(({ id }) => quoteName(id)))}; put it under one`,
      );
    link.routes.push(route);
  }
}

/** Whether a bond, bridge or VLAN gets its MAC depends on the machine's NICs, so that is judged later. */
function warnOfNewMacs(links: readonly LinkDraft[]): void {
  for (const { newMac, shape } of links) {
    if (newMac === undefined) continue;
    const mac = parseMac(textOf(newMac));
    if (mac !== undefined && (shape.kind !== "ethernet" || mac === shape.match.mac)) continue;
    const hint = shape.kind === "ethernet" ? "; to choose a NIC by its MAC, put this under match" : "";
    warn(newMac, `has no effect: the agent changes no MAC address${hint}`);
  }
}
