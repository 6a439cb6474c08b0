import type { AddressStatus, LinkStatus, RouteStatus } from "../model/snapshot.ts";

// Pods come and go all day, each with a link, a link-local address and some routes. The plan and the report read none
// of those, so their events make no new Snapshot. The next Snapshot has them all the same.

const POD_LINK_KINDS = ["veth", "netkit"];

/** The node as the watches have it now. */
export interface Tables {
  /** Also a link that has just gone: watches keep no order between them, so its address and routes can go later. */
  link(name: string): LinkStatus | undefined;
  hasGlobalAddress(link: string): boolean;
}

/** The node's end of a pod's link has no global address, unlike a CNI's own link such as `cilium_host`. */
export function isPodLink({ name, kind }: LinkStatus, tables: Tables): boolean {
  return POD_LINK_KINDS.includes(kind) && !tables.hasGlobalAddress(name);
}

export function isPodAddress({ scope, link }: AddressStatus, tables: Tables): boolean {
  return scope !== "global" && POD_LINK_KINDS.includes(tables.link(link)?.kind ?? "");
}

export function isPodRoute({ link }: RouteStatus, tables: Tables): boolean {
  const found = tables.link(link);
  return found !== undefined && isPodLink(found, tables);
}
