import { ipOf } from "../../model/address.ts";
import { listSome } from "../../model/quote.ts";
import type { Wanted } from "../../model/wanted.ts";
import { Draft } from "../ledger/draft.ts";
import type { Ownership } from "../ledger/ownership.ts";
import type { PlannedLinks } from "../network/plan-links.ts";
import { planLinks } from "../network/plan-links.ts";
import { configuredNodeSubnets } from "../render/node-settings.ts";
import { linksWithClients } from "./added-clients.ts";
import { type Additions, additionsOf, type Departures, departuresOf } from "./additions.ts";
import { withoutAddresses } from "./outranking.ts";
import { type PlannedPins, planPins } from "./pins.ts";
import type { PlanInput } from "./types.ts";

/** The links, and what keeps the node IP where it is. */
export interface NodeIpPlan extends Additions, PlannedPins, Pick<Departures, "losesAddress"> {
  readonly planned: PlannedLinks;
  /** The links on which we add a DHCP client. Its lease could become the node IP, so it is written only with a pin. */
  readonly riskyLinks: readonly string[];
  readonly leftOut: readonly string[];
}

/**
 * The one rule for the node IP: nothing that we add to a member may move it. An addition that could do so goes into the
 * config together with a pin, or is left out where there can be no pin.
 */
export function planAroundNodeIp(
  network: Wanted,
  input: PlanInput,
  ownership: Ownership,
  hasConfig: boolean,
): NodeIpPlan {
  const { machine, aim, identity } = input;
  const { record } = identity;
  const user = new Draft(ownership.user);
  const planned = planLinks(network, ownership, record, machine);
  const departures = departuresOf(planned, input);
  const { staying, losesAddress } = departures;
  const additions = additionsOf(network, planned, input, { staying, user });
  const riskyLinks = linksWithClients(planned, additions.addedClients);
  const result = { ...additions, planned, riskyLinks, losesAddress, leftOut: [] };
  if (!hasConfig) return { ...result, pins: record.pins ?? [] };

  const pinning = { ...input, ...departures, ...additions, network, planned, ownership, user };
  const hasUsersPin = configuredNodeSubnets(user).length > 0 && ownership.lists.nodeSubnets?.position === undefined;
  const expected = new Set(planned.expected.map(({ address }) => ipOf(address)));
  const unwritten = additions.outranking.filter(
    (ip) => expected.has(ip) && !planned.configParts.user.addresses.has(ip),
  );
  const cannotPin = `take it for the node IP in place of ${listSome(staying)}, which the agent cannot pin here`;
  if (unwritten.length > 0 && (!aim.ownsEntries || hasUsersPin)) {
    return {
      ...result,
      planned: planLinks(withoutAddresses(network, unwritten), ownership, record, machine),
      pins: aim.ownsEntries ? [] : planPins(pinning).pins,
      leftOut: [`${listSome(unwritten)} is left out: Talos would ${cannotPin}`],
    };
  }
  const { pins, pinReasons } = planPins(pinning);
  const omitsLease = riskyLinks.length > 0 && !aim.ownsEntries;
  return {
    ...result,
    pins,
    pinReasons,
    keepsPin: additions.keepsPin || pins.some((ip) => additions.outranking.includes(ip)),
    leftOut: omitsLease ? [`a lease on ${listSome(riskyLinks)} is left out: Talos might ${cannotPin}`] : [],
  };
}
