import { type Family, ipOf } from "../../model/address.ts";
import type { Dhcp, MatchedLink } from "../../model/intent.ts";
import { stackedWith } from "../../model/link-graph.ts";
import { type UserLink, type UserLinks, vlanKey } from "./user-links.ts";

// The user's config wins: these take out of the metadata whatever the user has already set.

export const LEASE_RISK = "the kubelet and etcd may pick the lease; set dhcp: false, or see GUEST_AGENT_PIN_NODE_IP";

function userLinkOf(link: MatchedLink, user: UserLinks): Readonly<UserLink> | undefined {
  return (
    user.links.get(link.name) ?? (link.kind === "vlan" ? user.links.get(vlanKey(link.parent, link.vlanId)) : undefined)
  );
}

/** The links to leave alone. A bond, bridge or VLAN stands or falls together with the links it is stacked with. */
export function claimedLinks(
  links: readonly MatchedLink[],
  user: UserLinks,
): { readonly names: ReadonlySet<string>; readonly warnings: readonly string[] } {
  const reasons = new Map<string, string>();
  for (const link of links) {
    const used = link.addresses.map(ipOf).find((ip) => user.addresses.has(ip));
    const reason = userLinkOf(link, user)?.claim ?? (used && `has its address ${used} on another link`);
    if (reason) reasons.set(link.name, reason);
  }
  const names = stackedWith(links, reasons.keys());
  const warnings = [...names].map((name) =>
    reasons.has(name)
      ? `${name} is left alone: the machine config ${reasons.get(name)}`
      : `${name} is left alone: it is stacked with a link that the machine config sets up`,
  );
  return { names, warnings };
}

/** A link without the MTU, routes and DHCP clients that the user's config already gives it. */
export function withoutUserSettings(link: MatchedLink, user: UserLinks, warnings: string[]): MatchedLink {
  const own = userLinkOf(link, user);
  if (own === undefined) return link;
  if (own.dhcp.has(4) && link.dhcp4 === undefined && link.addresses.length > 0) {
    warnings.push(
      `${link.name} has DHCP from the machine config beside its static address from metadata: ${LEASE_RISK}`,
    );
  }
  // Of two definitions of one client Talos runs the later, so ours may only refine one that has no options.
  const client = (family: Family, wanted: Dhcp | undefined) => {
    const theirs = own.dhcp.get(family);
    return theirs === undefined || (wanted?.routeMetric && !theirs.tuned) ? wanted : undefined;
  };
  return {
    ...link,
    mtu: own.hasMtu ? undefined : link.mtu,
    routes: link.routes.filter((route) => route.table !== undefined || !own.destinations.has(route.to)),
    dhcp4: client(4, link.dhcp4),
    dhcp6: client(6, link.dhcp6),
  };
}
