import { withCurrentNames, withTalosNames } from "../model/link-graph.ts";
import type { Wanted } from "../model/wanted.ts";
import type { PlanInput } from "./desired/types.ts";
import type { Item, ReasonFor, Reasons } from "./items.ts";
import { item, kindOfItem, wantedItems } from "./items.ts";
import { Draft, documentsOf } from "./ledger/draft.ts";
import type { Ownership } from "./ledger/ownership.ts";
import type { PlannedLinks } from "./network/plan-links.ts";
import type { NodeRecord } from "./record/record.ts";
import { configuredHostname, configuredNameservers } from "./render/names.ts";
import { configItems } from "./user/config-items.ts";

// The one rule for taking things away: an item that is in force goes only for a reason that this file finds.

export const FORBIDDEN = "the machine config forbids what was set before it";

export interface Grounds {
  readonly input: PlanInput;
  readonly ownership: Ownership;
  readonly planned: PlannedLinks;
  /** The network and the name that the node should have, before the user's config has its say. */
  readonly wanted: Wanted;
  readonly hasForeignLedger: boolean;
  readonly pinReasons?: Reasons;
}

export function reasonsFrom(grounds: Grounds): ReasonFor {
  const { input, ownership, planned, pinReasons } = grounds;
  const { aim, identity, settings } = input;
  const user = new Draft(ownership.user);
  const wanted = wantedItems(grounds.wanted);
  const takenOver = new Map(planned.takeovers.flatMap(({ items, reason }) => items.map((lost) => [lost, reason])));
  const deleted = configItems(documentsOf(ownership.takenOver), {
    ...input.machine,
    links: [],
    areLinksGuessed: true,
  }).stated;
  const isListed = (lease: Item) => planned.stated.some(({ name }) => lease === item.lease(name, 4));
  const defaultLeases = new Set(
    input.leases.filter(({ isDefault }) => isDefault).map(({ link }) => item.lease(link, 4)),
  );

  return (lost) => {
    const kind = kindOfItem(lost);
    if (planned.configParts.items.has(lost)) return undefined;
    // Talos's own lease is never ours. It ends only on a NIC for which the metadata states something else.
    if (defaultLeases.has(lost) && !isListed(lost)) return undefined;
    if (aim.wants === "essentials") return "GUEST_AGENT_MODE is release";
    if (identity.isOverruled) return FORBIDDEN;

    if (kind === "hostname" && configuredHostname(user)) return "the machine config has its own name";
    if (kind === "nameserver" && configuredNameservers(user).length > 0 && !ownership.lists.nameservers)
      return "the machine config has its own name servers";
    if (takenOver.has(lost)) return `the machine config ${takenOver.get(lost)}`;
    if (deleted.has(lost) || (kind === "hostname" && ownership.hasDeletedName))
      return "it was deleted from the machine config";

    if (kind === "pin") {
      const isOnRecord = identity.record.pins?.some((ip) => item.pin(ip) === lost);
      if (!isOnRecord) return whyUnwanted(lost, grounds);
      return pinReasons ? pinReasons.get(lost) : "GUEST_AGENT_PIN_NODE_IP is off";
    }
    if (wanted.has(lost)) return undefined;
    if (kind !== "hostname") return whyUnwanted(lost, grounds);
    const { member, wanted: recorded } = identity.record;
    const kept = member?.hostname ?? recorded.hostname;
    if (kept === undefined || item.hostname(kept) !== lost) return whyUnwanted(lost, grounds);
    if (grounds.wanted.hostname !== undefined) return "the new metadata gives another name";
    return settings.hostname === "never" && !member ? "GUEST_AGENT_HOSTNAME is never" : undefined;
  };
}

/** How an item that is not wanted came to be in force. */
function whyUnwanted(lost: Item, { input, ownership, hasForeignLedger }: Grounds): string {
  const { identity, intent, machine } = input;
  const has = (record: NodeRecord | undefined) => {
    const links = withTalosNames(withCurrentNames(record?.wanted.links ?? [], machine.links), machine.sha256);
    const pins = record?.pins?.map(item.pin) ?? [];
    return record !== undefined && (wantedItems({ ...record.wanted, links }).has(lost) || pins.includes(lost));
  };
  if (has(identity.parent)) return "this machine is a clone";
  if (hasForeignLedger && has(ownership.ledger)) return "it came with another machine's config";
  const joined = identity.record.member?.hostname;
  if (kindOfItem(lost) === "hostname" && joined !== undefined) return `the node joined as ${joined}`;
  return intent ? "the new metadata lacks it" : "the metadata on record lacks it";
}
