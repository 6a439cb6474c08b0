import { contains, type Family, familyOf, type Ip, ipOf } from "../../model/address.ts";
import type { Intent } from "../../model/intent.ts";
import { staticAddresses } from "../../model/link-graph.ts";
import { hasAddress, type Snapshot } from "../../model/snapshot.ts";
import { type Item, item, type Reasons } from "../items.ts";
import { type DefaultRoute, isDefaultRoute, type LiveNetwork } from "../machine.ts";
import { userLinkOf } from "../user/left-alone.ts";
import type { PlannedLinks } from "./plan-links.ts";

export interface PinInput {
  /** The address families of the cluster's services, the main one first. */
  readonly families: readonly Family[];
  readonly planned: PlannedLinks;
  readonly intent?: Intent;
  readonly live: LiveNetwork;
  readonly pinned: readonly Ip[];
  /** The member's node IPs. They differ from the pins after a try that renumbered it. */
  readonly joined?: readonly Ip[];
  /** Static addresses that were ours or a parent's. Those that are not expected any more are about to go. */
  readonly earlier: readonly Ip[];
  /** The kubelet or etcd may have used the pinned addresses. */
  readonly mayHaveJoined: boolean;
  /** A pinned lease may be on its way. */
  readonly awaitsLease?: boolean;
  /** The machine has fewer NICs than it should have addresses on. One that has been replaced is not missed. */
  readonly lacksNic?: boolean;
}

export interface Pins {
  readonly pins: readonly Ip[];
  readonly reasons: Reasons;
}

/** Our entry for a NIC stops the default DHCP that it has had so far. */
export function losesLease({ links, configParts }: PlannedLinks, name: string, family: Family): boolean {
  return links.some(
    (link) => link.name === name && !link[`dhcp${family}`] && !userLinkOf(link, configParts.user)?.dhcp.has(family),
  );
}

/** True if no link has the member's node IP `ip`, or Talos has taken another for want of its pin. */
export function lacksNodeIp(ip: Ip, pins: readonly Ip[], snapshot: Snapshot): boolean {
  const isOther = (shown: Ip) => shown !== ip && familyOf(shown) === familyOf(ip);
  return !hasAddress(snapshot, ip) || (pins.includes(ip) && (snapshot.nodeIps?.some(isOther) ?? false));
}

/** Chooses the addresses for the kubelet and etcd. A pin stays while its address is up. */
export function choosePins(input: PinInput): Pins {
  const { families, planned, pinned } = input;
  const expected = planned.expected.map(({ address }) => ipOf(address));
  const isLeaving = (ip: Ip) => input.earlier.includes(ip) && !expected.includes(ip);
  const addresses = input.live.addresses.filter(
    ({ ip, link, family, origin }) => !isLeaving(ip) && !(origin === "dhcp" && losesLease(planned, link, family)),
  );
  const isLost = (ip: Ip) =>
    isLeaving(ip) ||
    (input.live.addresses.some((found) => found.ip === ip) && !addresses.some((found) => found.ip === ip));

  const chosen = families.flatMap((family) => {
    const current = pinned.find((ip) => familyOf(ip) === family && !isLost(ip));
    const joined = input.joined?.find((ip) => familyOf(ip) === family && expected.includes(ip));
    const isUp = addresses.some(({ ip }) => ip === current);
    const isStatic =
      current !== undefined && (expected.includes(current) || planned.configParts.user.addresses.has(current));
    const lease = isStatic ? undefined : current;
    const nextLease = addresses.find(
      ({ ip, prefix, origin }) => lease && origin === "dhcp" && contains(`${ip}/${prefix}`, lease),
    );
    if (joined !== undefined && !isUp && !isStatic) return joined;
    const mayReturn = isStatic || input.awaitsLease || (input.lacksNic && nextLease === undefined);
    if (current !== undefined && (isUp || (mayReturn && input.mayHaveJoined))) return current;
    if (nextLease) return nextLease.ip;
    // A lease that has yet to come back is no reason to move the pin to some other NIC.
    return bestAddress(family, { ...input, live: { ...input.live, addresses } }, lease !== undefined) ?? lease ?? [];
  });
  // With one family pinned and the other not, the kubelet would lose the other. A pin that is in force stays, though.
  const pins = chosen.length === families.length ? chosen : chosen.filter((ip) => pinned.includes(ip));
  const reasons = new Map<Item, string>();
  for (const ip of pinned) {
    if (!families.includes(familyOf(ip))) reasons.set(item.pin(ip), "the cluster no longer has that address family");
    else if (!addresses.some((found) => found.ip === ip))
      reasons.set(item.pin(ip), "the node no longer has that address");
  }
  return { pins, reasons };
}

/** The node's own address on the link with the best default route. Undefined while that link has none yet. */
function bestAddress(family: Family, { planned, live, intent }: PinInput, hasPin: boolean): Ip | undefined {
  const ofFamily = (ip: Ip) => familyOf(ip) === family;
  const [best] = defaultRoutes(planned, live)
    .filter((route) => route.family === family)
    .sort((a, b) => a.metric - b.metric);
  const theirs = (name: string) => planned.configParts.user.links.get(name)?.addresses ?? [];
  const own = live.addresses.filter(({ ip }) => ofFamily(ip));
  if (best !== undefined) {
    const ours = planned.expected.filter(({ link }) => link === best.link).map(({ address }) => address);
    const [fixed] = [...ours, ...theirs(best.link)].map(ipOf).filter(ofFamily);
    const onLink = own.filter(({ link }) => link === best.link);
    // A pin on a lease goes to the next lease, and not to a static address beside it.
    const leased = hasPin ? onLink.find(({ origin }) => origin === "dhcp")?.ip : undefined;
    return leased ?? fixed ?? onLink[0]?.ip;
  }
  // The default route may belong to a NIC that is late.
  const isAwaited = [...(intent?.network?.links ?? []), ...planned.stated].some(
    (link) => link[`dhcp${family}`] || link.routes.some((route) => isDefaultRoute(route) && ofFamily(route.to)),
  );
  if (isAwaited) return undefined;
  return staticAddresses(planned.links).find(ofFamily) ?? own.find(({ origin }) => !hasPin || origin === "dhcp")?.ip;
}

/** The ranked default routes that the node can count on, and those of the kernel's that are not ours to rank. */
function defaultRoutes({ defaultRoutes: ranked, links }: PlannedLinks, live: LiveNetwork): DefaultRoute[] {
  const hasLease = (name: string) =>
    live.defaultRoutes.some(({ link, family }) => link === name && family === 4) &&
    live.addresses.some(({ link, family, origin }) => link === name && family === 4 && origin === "dhcp");
  const counted = ranked.filter(({ link, isDoubtful }) => !isDoubtful || hasLease(link));
  const known = new Set([...links.map(({ name }) => name), ...counted.map(({ link }) => link)]);
  // An IPv6 route may come from a router advertisement, on any link.
  return [...counted, ...live.defaultRoutes.filter(({ link, family }) => family === 6 || !known.has(link))];
}
