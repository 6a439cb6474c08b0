import { ipOf } from "../../model/address.ts";
import { stackedWith, staticAddresses, withLowerLinks } from "../../model/link-graph.ts";
import type { Wanted } from "../../model/wanted.ts";
import { NOTHING_WANTED } from "../../model/wanted.ts";
import { linkItems } from "../items.ts";
import type { Ownership } from "../ledger/ownership.ts";
import { isDefaultRoute } from "../machine.ts";
import type { PlannedLinks } from "../network/plan-links.ts";
import { absentNics } from "../record/known-nics.ts";
import { linkResolver } from "../user/link-resolver.ts";
import { readUserLinks } from "../user/user-links.ts";
import type { PlanInput } from "./types.ts";
import { usersItemsOn } from "./users-items.ts";

/** What a release leaves a member: the links that carry its node IPs, its default routes or something of the user's. */
export function essentialsOf(
  whole: Wanted,
  { identity: { record }, machine, leases }: PlanInput,
  { user }: Ownership,
): Wanted {
  if (record.member === undefined) return NOTHING_WANTED;
  // Until Talos has shown the node IPs, the best address stands in for them.
  const { nodeIps } = record.member;
  // If the node joined with Talos's default lease on a NIC, what we wanted for that NIC never came into force.
  const unused = leases.filter(
    ({ ip, link, isDefault }) =>
      isDefault && nodeIps.includes(ip) && !whole.links.some(({ name, dhcp4 }) => name === link && dhcp4),
  );
  const stack = stackedWith(
    whole.links,
    unused.map(({ link }) => link),
  );
  const wanted = { ...whole, links: whole.links.filter(({ name }) => !stack.has(name)) };
  const first = [...(nodeIps.length > 0 ? nodeIps : staticAddresses(wanted.links).slice(0, 1)), ...(record.pins ?? [])];
  const isLeased = first.some((ip) => !staticAddresses(wanted.links).includes(ip));
  // While the NIC with its node IP is missing, the node may be running on the address of another NIC.
  const absent = absentNics(whole.links, machine.links);
  const inUse = [
    ...first,
    ...(absent.length > 0 ? staticAddresses(wanted.links.filter(({ name }) => !absent.includes(name))) : []),
  ];
  const theirs = readUserLinks(
    user,
    linkResolver(
      user,
      machine,
      wanted.links.map(({ name }) => name),
    ),
  );
  const underUsers = wanted.links.filter((link) => link.kind !== "ethernet" && usersItemsOn(link, theirs).length > 0);
  const carriers = wanted.links.filter(
    ({ addresses, routes, dhcp4, dhcp6 }) =>
      addresses.some((address) => inUse.includes(ipOf(address))) ||
      routes.some(isDefaultRoute) ||
      [dhcp4, dhcp6].some((dhcp) => dhcp && (isLeased || dhcp.useRoutes !== false)),
  );
  const needed = withLowerLinks(
    wanted.links,
    [...carriers, ...underUsers].map(({ name }) => name),
  );
  if (needed.size === 0) return NOTHING_WANTED;
  const links = wanted.links
    .filter(({ name }) => needed.has(name))
    .map((link) =>
      carriers.includes(link) ? link : { ...link, addresses: [], routes: [], dhcp4: undefined, dhcp6: undefined },
    );
  const tables = new Set(links.flatMap(({ routes }) => routes.map(({ table }) => table)));
  return { ...wanted, links, rules: wanted.rules.filter(({ table }) => tables.has(table)) };
}

/** True once a release has left its links to the user. What went with them is then the user's to delete. */
export function isHandedOver({ ledger }: Ownership, { links }: PlannedLinks): boolean {
  return ledger === undefined && links.flatMap(linkItems).length === 0;
}
