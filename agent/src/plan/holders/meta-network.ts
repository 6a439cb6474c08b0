import { memoize } from "../../model/memoize.ts";
import { isHeld, isNothing, NOTHING_WANTED } from "../../model/wanted.ts";
import type { NodePlan } from "../desired/types.ts";
import { item, wantedItems } from "../items.ts";
import { defaultLeases } from "../observe/machine.ts";
import { isOurMetaNetwork, metaNetwork, readMetaNetwork, withMetricsOf } from "../render/meta-network.ts";
import type { Role } from "../roles.ts";
import { configItems } from "../user/config-items.ts";
import type { ConfigProgress } from "./config.ts";
import type { Step, StepInput } from "./step.ts";
import { metaWrite } from "./step.ts";

const metaNetworkOf = memoize((plan: NodePlan, _: undefined) => metaNetwork(plan.unpinned));

/** META's network key as a holder: on `metal`, Talos reads it before any config and keeps it beside each. */
export function metaNetworkStep(input: StepInput, role: Role, config: ConfigProgress): Step {
  if (role === "freeze") return {};
  const { snapshot, plan, identity, aim, inputs } = input;
  const current = snapshot.meta?.network || undefined;
  const value = role === "maintain" ? wantedValue(input, current, config) : undefined;
  if (value === current || (value === undefined && !isOurMetaNetwork(current))) return {};
  if (snapshot.meta === undefined) return { obstacle: "Talos has not loaded META" };
  if (current !== undefined && !isOurMetaNetwork(current)) return { obstacle: "the META network key is in use" };
  // A value that we cannot read may be a newer agent's. Replace it if we have one, but do not delete it just because
  // nothing is on record.
  const hasReason =
    !isNothing(identity.record.wanted) || identity.parent || identity.isOverruled || aim.wants === "essentials";
  if (value === undefined && !hasReason && readMetaNetwork(current, snapshot.links) === undefined) return {};

  // Off `metal` Talos does not read the key, so the node loses nothing with it.
  const itemsOf = (text: string | undefined) =>
    wantedItems((snapshot.platform === "metal" && readMetaNetwork(text, snapshot.links)) || NOTHING_WANTED);
  const [before, after] = [itemsOf(current), itemsOf(value)];
  const running = inputs.node.config;
  const { stated } = configItems(running?.ok ? running.value.documents : [], plan.machine);
  const inConfig = new Set([...stated, ...plan.planned.configParts.items]);
  // Talos's default DHCP stops on each link that the value lists.
  const listed = new Set(role === "maintain" ? plan.unpinned.links.filter(isHeld).map(({ name }) => name) : []);
  const leases = defaultLeases(snapshot)
    .filter(({ link }) => listed.has(link))
    .map(({ link }) => item.lease(link, 4));
  const loses = [...new Set([...before, ...leases])].filter((found) => !after.has(found) && !inConfig.has(found));
  // Under keep-config, entries from an earlier mode count as the user's. The user's next whole config will lack
  // them, so META must not drop an item just because such an entry has it.
  const hasOldEntries = !aim.ownsEntries && plan.ownership.ledger !== undefined && role === "maintain";
  if (hasOldEntries && loses.length === 0 && [...after].every((found) => before.has(found))) return {};
  return metaWrite(input, "network", "network", value, loses);
}

/** Linux takes one route of a metric, so routes keep their metrics until the config is loaded and up to date. */
function wantedValue(
  { snapshot, plan, phase }: StepInput,
  current: string | undefined,
  config: ConfigProgress,
): string | undefined {
  const value = metaNetworkOf(plan, undefined);
  const keepsMetrics =
    value !== undefined && value !== current && (config === "due" || phase === "early" || phase === "restoring");
  const before = keepsMetrics ? readMetaNetwork(current, snapshot.links) : undefined;
  return before ? metaNetwork(withMetricsOf(before, plan.unpinned)) : value;
}
