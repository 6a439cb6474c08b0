import type { Ip, Mac } from "../../model/address.ts";
import { familyOf, hostCidr, ipOf } from "../../model/address.ts";
import { staticAddresses } from "../../model/link-graph.ts";
import { listSome } from "../../model/quote.ts";
import type { Wanted } from "../../model/wanted.ts";
import { item, type Reasons } from "../items.ts";
import { Draft } from "../ledger/draft.ts";
import type { Ownership } from "../ledger/ownership.ts";
import type { Lease } from "../machine.ts";
import { choosePins, losesLease } from "../network/node-ip.ts";
import type { PlannedLinks } from "../network/plan-links.ts";
import { planLinks } from "../network/plan-links.ts";
import { absentNics, presentNics } from "../record/known-nics.ts";
import { clusterFamilies, configuredNodeSubnets } from "../render/node-settings.ts";
import { addedClients, linksWithClients, startingClients } from "./added-clients.ts";
import { givenAhead } from "./adoption.ts";
import { isHandedOver } from "./essentials.ts";
import { outrankingAddresses, withoutAddresses } from "./outranking.ts";
import type { PlanInput } from "./types.ts";

const NO_CONFIG = new Draft([]);

/** The links, and what keeps the node IP where it is. */
export interface NodeIpPlan {
  readonly planned: PlannedLinks;
  readonly pins: readonly Ip[];
  /** Why a pin may go. Undefined if none is called for. */
  readonly pinReasons?: Reasons;
  /** Addresses that were added to a member, and that Talos would choose over its node IP. */
  readonly outranking: readonly Ip[];
  /** The keys of the member's links that have come to run DHCP, as a lease may be such an address. */
  readonly addedClients: readonly string[];
  /** Such an address has called for a pin, which stays even if that address becomes the node IP. */
  readonly keepsPin: boolean;
  /** The names of those whose client is ours. Like such an address, it goes only where a pin can go too. */
  readonly riskyLinks: readonly string[];
  /** The plan ends a lease, or takes away an address. */
  readonly losesAddress: boolean;
  readonly leftOut: readonly string[];
}

/**
 * Plans the links so that no added address moves a member's node IP. An address that would do so goes into the config
 * together with a pin, or is left out where there can be no pin.
 */
export function planAroundNodeIp(
  network: Wanted,
  input: PlanInput,
  ownership: Ownership,
  hasConfig: boolean,
): NodeIpPlan {
  const { machine, settings, aim, leases, identity } = input;
  const { record, parent } = identity;
  const user = new Draft(ownership.user);
  const planned = planLinks(network, ownership, record, machine);

  const recorded = staticAddresses(record.wanted.links);
  const expected = planned.expected.map(({ address }) => address);
  const [wasOurs, isExpected] = [new Set(recorded), new Set(expected.map(ipOf))];
  const ended = leases.filter(({ link, ip }) => losesLease(planned, link, 4) && !isExpected.has(ip));
  const isGoing = (ip: Ip) => ended.some((lease) => lease.ip === ip) || (wasOurs.has(ip) && !isExpected.has(ip));
  const isYielded = ({ link }: Lease) => planned.takeovers.some(({ items }) => items.includes(item.lease(link, 4)));
  const joinedIps = record.member?.nodeIps ?? [];
  const ahead = givenAhead(record);
  const staying = joinedIps.filter((ip) => !isGoing(ip));
  // A yielded address returns in place of the user's, so it is an addition only if the node IP is not theirs.
  const added = (staying.some((ip) => wasOurs.has(ip)) ? network : planned).links
    .flatMap(({ addresses }) => addresses)
    .filter((found) => !wasOurs.has(ipOf(found)) || ahead.includes(ipOf(found)));
  // Under keep-config, our old pin and entries count as the user's, but their next whole config will lack them.
  // An address that is yielded to the user counts too, as it returns when they undo their change.
  const earlier = network.links
    .flatMap(({ addresses }) => addresses)
    .filter((address) => record.outranking?.includes(ipOf(address)));
  const outranking = [
    ...outrankingAddresses(added, staying, user),
    ...outrankingAddresses(earlier, staying, NO_CONFIG),
  ];
  const hasIpv4 = staying.some((ip) => familyOf(ip) === 4);
  const clients = hasIpv4 ? addedClients(network, planned, input) : [];
  const riskyLinks = linksWithClients(planned, clients);
  const keepsPin = hasIpv4 && (record.keepsPin === true || clients.length > 0);
  const result = {
    planned,
    outranking,
    addedClients: clients,
    keepsPin,
    riskyLinks,
    losesAddress: ended.length > 0 || leases.some(isYielded) || recorded.some(isGoing),
    leftOut: [],
  };
  if (!hasConfig) return { ...result, pins: (record.member && record.pins) || [] };

  const hasUsersPin = configuredNodeSubnets(user).length > 0 && ownership.lists.nodeSubnets?.position === undefined;
  const unwritten = outranking.filter((ip) => isExpected.has(ip) && !planned.configParts.user.addresses.has(ip));
  const isCalledFor = settings.pinNodeIp || outranking.length > 0 || keepsPin;
  const isUp = (ip: Ip) => input.live.addresses.some((found) => found.ip === ip);
  // Where the config is not ours to write, a pin stays on record until it is, or until its address goes.
  const isStill = (ip: Ip) =>
    isCalledFor && !aim.ownsEntries && staying.includes(ip) && (isUp(ip) || input.awaitsLease);
  const waiting = record.pins?.filter(isStill) ?? [];
  const cannotPin = `take it for the node IP in place of ${listSome(staying)}, which the agent cannot pin here`;
  if (unwritten.length > 0 && (!aim.ownsEntries || hasUsersPin)) {
    const without = planLinks(withoutAddresses(network, unwritten), ownership, record, machine);
    const leftOut = [`${listSome(unwritten)} is left out: Talos would ${cannotPin}`];
    return { ...result, planned: without, pins: waiting, leftOut };
  }
  if (!aim.ownsEntries) {
    const leftOut = `a lease on ${listSome(riskyLinks)} is left out: Talos might ${cannotPin}`;
    return { ...result, pins: waiting, leftOut: riskyLinks.length > 0 ? [leftOut] : [] };
  }
  if (aim.wants === "essentials") {
    const isNeeded = keepsPin || hasRivals(network, planned, { ...input, user, staying, isGoing });
    const handsOverPin = record.member && isNeeded && !isHandedOver(ownership, planned);
    return { ...result, pins: handsOverPin ? (record.pins ?? staying) : [] };
  }
  if (!isCalledFor) return { ...result, pins: [] };
  if (!settings.pinNodeIp && record.pins === undefined) return { ...result, pins: staying };
  // A member's pin goes to the node IP that it has, unless one is in force already.
  const isInForce = ownership.lists.nodeSubnets?.position !== undefined;
  const inUse = isInForce ? [] : staying.filter(isUp);
  const atNodeIp = (pin: Ip) => inUse.find((ip) => familyOf(ip) === familyOf(pin)) ?? pin;
  const { pins, reasons } = choosePins({
    families: clusterFamilies(user),
    planned,
    intent: input.intent,
    live: input.live,
    pinned: record.pins?.map(atNodeIp) ?? staying,
    joined: staying,
    earlier: [...staticAddresses(parent?.wanted.links ?? []), ...recorded],
    mayHaveJoined: record.standing !== "new",
    awaitsLease: input.awaitsLease || startingClients(planned, input).length > 0,
    lacksNic: presentNics(machine.links).length < new Set([...macsOf(network), ...(record.kept?.leases ?? [])]).size,
  });
  const movesToAddition = pins.some((ip) => outranking.includes(ip));
  return { ...result, pins, pinReasons: reasons, keepsPin: keepsPin || movesToAddition };
}

function macsOf({ links }: Wanted): Mac[] {
  return links.flatMap((link) => (link.kind === "ethernet" ? link.mac : []));
}

/** After a release Talos would choose another node IP without a pin, which makes that pin one of the essentials. */
function hasRivals(
  network: Wanted,
  { expected, configParts }: PlannedLinks,
  given: PlanInput & { readonly user: Draft; readonly staying: readonly Ip[]; readonly isGoing: (ip: Ip) => boolean },
): boolean {
  const { identity, machine, live, leases, user, staying, isGoing } = given;
  const ours = expected.map(({ address }) => address);
  const lasting = (found: readonly { readonly ip: Ip }[]) =>
    found.flatMap(({ ip }) => (isGoing(ip) ? [] : hostCidr(ip)));
  const { pins } = identity.record;
  if (pins) return outrankingAddresses([...lasting(live.addresses), ...ours], pins, NO_CONFIG).length > 0;
  // A new pin on the address of a missing NIC would leave the kubelet with none.
  if (absentNics(network.links, machine.links).length > 0) return false;
  // A whole config lets Talos's default DHCP onto the NICs that we give up, before we have done so.
  const strays = leases.filter(({ link }) => !network.links.some(({ name }) => name === link));
  const nodeIps = staying.filter((ip) => ours.map(ipOf).includes(ip) || configParts.user.addresses.has(ip));
  return outrankingAddresses([...lasting(strays), ...ours], nodeIps, user).length > 0;
}
