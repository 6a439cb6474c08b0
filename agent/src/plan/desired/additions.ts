import type { Ip } from "../../model/address.ts";
import { familyOf, ipOf } from "../../model/address.ts";
import { staticAddresses } from "../../model/link-graph.ts";
import type { Wanted } from "../../model/wanted.ts";
import { item } from "../items.ts";
import { Draft } from "../ledger/draft.ts";
import type { Lease } from "../machine.ts";
import { losesLease } from "../network/node-ip.ts";
import type { PlannedLinks } from "../network/plan-links.ts";
import { addedClients } from "./added-clients.ts";
import { givenAhead } from "./adoption.ts";
import { outrankingAddresses } from "./outranking.ts";
import type { PlanInput } from "./types.ts";

// What a plan adds to a member, and what it takes away. Talos might choose an addition over the node IP.

export const NO_CONFIG = new Draft([]);

export interface Departures {
  /** True for an address that the plan takes away, be it static or leased. */
  readonly isGoing: (ip: Ip) => boolean;
  /** The member's node IPs that the plan does not take away. */
  readonly staying: readonly Ip[];
  /** The plan ends a lease, or takes away an address. */
  readonly losesAddress: boolean;
}

export function departuresOf(planned: PlannedLinks, { identity: { record }, leases }: PlanInput): Departures {
  const expected = new Set(planned.expected.map(({ address }) => ipOf(address)));
  const endedLeases = leases.filter(({ link }) => losesLease(planned, link, 4)).map(({ ip }) => ip);
  const going = new Set([...endedLeases, ...staticAddresses(record.wanted.links)].filter((ip) => !expected.has(ip)));
  const isYielded = ({ link }: Lease) => planned.takeovers.some(({ items }) => items.includes(item.lease(link, 4)));
  return {
    isGoing: (ip) => going.has(ip),
    staying: record.member?.nodeIps.filter((ip) => !going.has(ip)) ?? [],
    losesAddress: going.size > 0 || leases.some(isYielded),
  };
}

export interface Additions {
  /** Addresses that were added to a member, and that Talos would choose over its node IP. */
  readonly outranking: readonly Ip[];
  /** The keys of the member's links that have come to run DHCP, as a lease may be such an address. */
  readonly addedClients: readonly string[];
  /** An addition has called for a pin, which stays even if that addition becomes the node IP. */
  readonly keepsPin: boolean;
}

/** What could take the place of the node IPs that are `staying`, under the `user`'s config. */
export function additionsOf(
  network: Wanted,
  planned: PlannedLinks,
  input: PlanInput,
  { staying, user }: { readonly staying: readonly Ip[]; readonly user: Draft },
): Additions {
  const { record } = input.identity;
  const wasOurs = new Set(staticAddresses(record.wanted.links));
  const ahead = givenAhead(record);
  // A yielded address returns in place of the user's, so it is an addition only if the node IP is not theirs.
  const added = (staying.some((ip) => wasOurs.has(ip)) ? network : planned).links
    .flatMap(({ addresses }) => addresses)
    .filter((found) => !wasOurs.has(ipOf(found)) || ahead.includes(ipOf(found)));
  // An earlier addition stays one whatever the config says now: the user may undo a takeover, or drop a pin.
  const earlier = network.links
    .flatMap(({ addresses }) => addresses)
    .filter((address) => record.outranking?.includes(ipOf(address)));
  const hasIpv4 = staying.some((ip) => familyOf(ip) === 4);
  const clients = hasIpv4 ? addedClients(network, planned, input) : [];
  return {
    outranking: [...outrankingAddresses(added, staying, user), ...outrankingAddresses(earlier, staying, NO_CONFIG)],
    addedClients: clients,
    keepsPin: hasIpv4 && (record.keepsPin === true || clients.length > 0),
  };
}
