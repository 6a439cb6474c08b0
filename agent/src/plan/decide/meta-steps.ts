import { memoize } from "../../model/memoize.ts";
import { same } from "../../model/same.ts";
import type { MetaKey } from "../../model/snapshot.ts";
import { NOTHING_WANTED } from "../../model/wanted.ts";
import { type Item, wantedItems } from "../items.ts";
import type { NodePlan } from "../plan-node.ts";
import { recordValue } from "../record/meta-record.ts";
import { isOurMetaNetwork, metaNetwork, readMetaNetwork, withMetricsOf } from "../render/meta-network.ts";
import { configItems } from "../user/config-items.ts";
import { refusalOf } from "./memory.ts";
import type { Step, StepInput } from "./types.ts";

const metaNetworkOf = memoize((plan: NodePlan, _: undefined) => metaNetwork(plan.ours));

/**
 * META's network key as a holder: on `metal`, Talos reads it before any config and keeps it beside each.
 * `isReleased`: the config has all that a release keeps. `isConfigDue`: our entries in the config are about to change.
 */
export function metaNetworkStep(input: StepInput, isReleased: boolean, isConfigDue: boolean): Step {
  const { snapshot, settings, plan, inputs } = input;
  const isRead = snapshot.platform === "metal";
  const current = snapshot.meta?.network || undefined;
  // A release changes the key only to delete it, once the config is known to have what is kept.
  if (settings.mode === "release" && !isReleased && plan.config !== undefined) return {};
  const ranked = isRead && settings.mode !== "report-only" && !isReleased ? metaNetworkOf(plan, undefined) : undefined;
  // Linux takes one route of a metric. Which are free is known only once the config is loaded and has our entries.
  const isConfigOpen = isConfigDue || (plan.config === undefined && snapshot.stage !== "maintenance");
  const before = ranked && ranked !== current && isConfigOpen ? readMetaNetwork(current, snapshot.links) : undefined;
  const value = before ? metaNetwork(withMetricsOf(before, plan.ours)) : ranked;
  if (value === current || (value === undefined && !isOurMetaNetwork(current))) return {};
  if (snapshot.meta === undefined) return { obstacle: "Talos has not loaded META" };
  if (current !== undefined && !isOurMetaNetwork(current)) return { obstacle: "the META network key is in use" };
  // A value that we cannot read, of a newer agent, goes only for another.
  if (!(plan.record || plan.isClone || plan.isForbidden || settings.mode === "release")) return {};

  const itemsOf = (text: string | undefined) => wantedItems(readMetaNetwork(text, snapshot.links) ?? NOTHING_WANTED);
  const { config } = inputs.node;
  const kept = new Set([
    ...itemsOf(value),
    ...configItems(config?.ok ? config.value.documents : [], plan.machine.links).stated,
  ]);
  const loses = isRead ? [...itemsOf(current)].filter((found) => !kept.has(found)) : [];
  // Entries from before keep-config count as the user's, but their next whole config lacks them, so META keeps those.
  const hasOldEntries = settings.mode === "keep-config" && plan.ownership.ledger !== undefined;
  if (hasOldEntries && isRead && loses.length === 0) {
    const held = itemsOf(current);
    if ([...itemsOf(value)].every((found) => held.has(found))) return {};
  }
  return metaWrite(input, "network", "network", value, loses);
}

/** The record in META as a holder. `isReleased`: the other holders have let go, so it is not needed any more. */
export function recordStep(input: StepInput, isReleased: boolean): Step {
  const { settings, plan, slot } = input;
  const record = isReleased || settings.mode === "report-only" ? undefined : plan.record;
  if (slot.key === undefined) return { obstacle: record && slot.obstacle };
  if (record === undefined ? slot.value === undefined : same(record, slot.record)) return {};
  return metaWrite(input, "record", slot.key, record && recordValue(record), []);
}

function metaWrite(
  { inputs, memory }: StepInput,
  type: "network" | "record",
  key: MetaKey,
  value: string | undefined,
  loses: readonly Item[],
): Step {
  const hash = inputs.sha256(`${key} ${value}`);
  const refusal = refusalOf(memory, hash);
  if (refusal) return { obstacle: refusal.cause, retryAt: refusal.until };
  return { action: { type, id: hash, hash, key, value, loses } };
}
