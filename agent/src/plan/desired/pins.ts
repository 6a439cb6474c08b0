import type { Ip } from "../../model/address.ts";
import { familyOf, hostCidr, ipOf } from "../../model/address.ts";
import { staticAddresses } from "../../model/link-graph.ts";
import type { Wanted } from "../../model/wanted.ts";
import type { Reasons } from "../items.ts";
import type { Draft } from "../ledger/draft.ts";
import type { Ownership } from "../ledger/ownership.ts";
import { choosePins } from "../network/node-ip.ts";
import type { PlannedLinks } from "../network/plan-links.ts";
import { absentNics, presentNics } from "../record/known-nics.ts";
import { clusterFamilies } from "../render/node-settings.ts";
import { startingClients } from "./added-clients.ts";
import { type Additions, type Departures, NO_CONFIG } from "./additions.ts";
import { isHandedOver } from "./essentials.ts";
import { outrankingAddresses } from "./outranking.ts";
import type { PlanInput } from "./types.ts";

// Which addresses the kubelet and etcd are pinned to, on a node with a config.

export interface Pinning extends PlanInput, Departures, Additions {
  readonly network: Wanted;
  readonly planned: PlannedLinks;
  readonly ownership: Ownership;
  /** The user's part of the config. */
  readonly user: Draft;
}

export interface PlannedPins {
  readonly pins: readonly Ip[];
  /** Why a pin may go. Undefined if none is called for. */
  readonly pinReasons?: Reasons;
}

export function planPins(given: Pinning): PlannedPins {
  const { aim, settings, identity, outranking, keepsPin, staying } = given;
  if (aim.wants === "essentials") return { pins: handedOver(given) };
  if (!settings.pinNodeIp && outranking.length === 0 && !keepsPin) return { pins: [] };
  if (!aim.ownsEntries) return { pins: stillWanted(given) };
  if (!settings.pinNodeIp && identity.record.pins === undefined) return { pins: staying };
  return chosen(given);
}

function isUp(ip: Ip, { live }: PlanInput): boolean {
  return live.addresses.some((found) => found.ip === ip);
}

/** Under keep-config no pin can be written. One that is on record stays there for as long as its address does. */
function stillWanted(given: Pinning): Ip[] {
  const { identity, staying, awaitsLease } = given;
  return identity.record.pins?.filter((ip) => staying.includes(ip) && (isUp(ip, given) || awaitsLease)) ?? [];
}

/** The addresses that stay pinned unless they have gone. */
function pinnedSoFar(given: Pinning): readonly Ip[] {
  const { identity, ownership, staying } = given;
  const { member, pins } = identity.record;
  if (pins === undefined) return staying;
  // The config has our pin. A machine that is no member may still have another on record, from before its reset.
  if (ownership.lists.nodeSubnets?.position !== undefined) return member ? pins : (ownership.ledger?.pins ?? pins);
  // The config lacks it, so it goes to the node IP that the member has now.
  const inUse = staying.filter((ip) => isUp(ip, given));
  return pins.map((pin) => inUse.find((ip) => familyOf(ip) === familyOf(pin)) ?? pin);
}

function chosen(given: Pinning): PlannedPins {
  const { identity, machine, network, planned, staying } = given;
  const { record, parent } = identity;
  const macs = network.links.flatMap((link) => (link.kind === "ethernet" ? link.mac : []));
  const { pins, reasons } = choosePins({
    families: clusterFamilies(given.user),
    planned,
    intent: given.intent,
    live: given.live,
    pinned: pinnedSoFar(given),
    joined: staying,
    earlier: staticAddresses([...(parent?.wanted.links ?? []), ...record.wanted.links]),
    mayHaveJoined: record.standing !== "new",
    awaitsLease: given.awaitsLease || startingClients(planned, given).length > 0,
    lacksNic: presentNics(machine.links).length < new Set([...macs, ...(record.kept?.leases ?? [])]).size,
  });
  return { pins, pinReasons: reasons };
}

/** A release leaves a member its pin if Talos would choose another node IP without it. */
function handedOver(given: Pinning): readonly Ip[] {
  const { identity, ownership, planned, keepsPin, staying } = given;
  const { member, pins } = identity.record;
  return member && (keepsPin || hasRivals(given)) && !isHandedOver(ownership, planned) ? (pins ?? staying) : [];
}

function hasRivals({ identity, machine, network, planned, live, leases, user, staying, isGoing }: Pinning): boolean {
  const ours = planned.expected.map(({ address }) => address);
  const lasting = (found: readonly { readonly ip: Ip }[]) =>
    found.flatMap(({ ip }) => (isGoing(ip) ? [] : hostCidr(ip)));
  const { pins } = identity.record;
  if (pins) return outrankingAddresses([...lasting(live.addresses), ...ours], pins, NO_CONFIG).length > 0;
  // A new pin on the address of a missing NIC would leave the kubelet with none.
  if (absentNics(network.links, machine.links).length > 0) return false;
  // A whole config lets Talos's default DHCP onto the NICs that we give up, before we have done so.
  const strays = leases.filter(({ link }) => !network.links.some(({ name }) => name === link));
  const nodeIps = staying.filter((ip) => ours.map(ipOf).includes(ip) || planned.configParts.user.addresses.has(ip));
  return outrankingAddresses([...lasting(strays), ...ours], nodeIps, user).length > 0;
}
