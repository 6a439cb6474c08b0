import { familyOf } from "../../model/address.ts";
import { staticAddresses } from "../../model/link-graph.ts";
import { memoize } from "../../model/memoize.ts";
import { nodeAddresses } from "../../model/node-addresses.ts";
import type { Result } from "../../model/result.ts";
import type { Settings } from "../../model/settings.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import type { MachineConfig } from "../config/config-text.ts";
import { type Ledger, readLedger } from "../ledger/ledger.ts";
import { isDefaultRoute, type LiveNetwork, type Machine } from "../machine.ts";
import { type NodePlan, type PlanInput, planNode } from "../plan-node.ts";
import { type RecordSlot, readRecordSlot } from "../record/meta-record.ts";
import { recall } from "../record/recall.ts";
import type { Memory } from "./memory.ts";
import { type SourcePolicy, sourcesUnder } from "./source-policy.ts";
import type { Inputs } from "./types.ts";

// From a Snapshot to what the planner reads. Most Snapshots differ only in pods' links and routes, which are left out
// here, so that the last plan can be used again.

/** The kinds of link that the agent may write or a user's config may name. */
const NODE_LINK_KINDS = new Set(["", "bond", "bridge", "vlan", "vrf"]);
const NO_CONFIG = { documents: undefined };

const planFor = memoize((config: MachineConfig | typeof NO_CONFIG, input: Omit<PlanInput, "config">) =>
  planNode({ ...input, config: config.documents && config }),
);
const slotIn = memoize((meta: NonNullable<Snapshot["meta"]>, _: undefined) => readRecordSlot(meta));
const ledgerIn = memoize(({ documents }: MachineConfig, _: undefined) => readLedger(documents));

export function planOf({ config, ...input }: PlanInput): Result<NodePlan> {
  return planFor(config ?? NO_CONFIG, input);
}

export function recordSlotOf(snapshot: Snapshot): RecordSlot {
  return snapshot.meta ? slotIn(snapshot.meta, undefined) : readRecordSlot(undefined);
}

export function ledgerOf({ node }: Inputs): Ledger | undefined {
  const ledger = node.config?.ok ? ledgerIn(node.config.value, undefined) : undefined;
  return ledger?.ok ? ledger.value : undefined;
}

export function machineOf(snapshot: Snapshot, { identity, areLinksGuessed, sha256 }: Inputs): Machine {
  const fromPlatform = [...snapshot.addressSpecs, ...snapshot.operators].filter(
    ({ layer }) => layer === "platform" || layer === "cmdline",
  );
  return {
    talosVersion: snapshot.talosVersion,
    links: snapshot.links.filter((link) => NODE_LINK_KINDS.has(link.kind)),
    areLinksGuessed,
    platformLinks: [...new Set(fromPlatform.map(({ link }) => link))],
    uuid: identity.uuid ?? snapshot.systemUuid,
    hostname: [snapshot.hostname, snapshot.domain].filter(Boolean).join("."),
    sha256,
  };
}

/** The node's own addresses and default routes, and whether it holds a VIP. */
export function liveNetworkOf(
  snapshot: Snapshot,
  settings: Settings,
  memory: Memory,
): LiveNetwork & { readonly hasVip: boolean } {
  const metadata = staticAddresses(memory.record?.wanted.links ?? []);
  const { reported, vips } = nodeAddresses(snapshot, settings, { metadata, vips: [] });
  const addresses = reported.filter(({ origin }) => origin !== "vip");
  const defaultRoutes = snapshot.routes
    .filter((route) => isDefaultRoute(route) && addresses.some(({ link }) => link === route.link))
    .map(({ link, to, metric }) => ({ link, family: familyOf(to), metric }));
  return { addresses, defaultRoutes, hasVip: vips.length > 0 };
}

export function sourcePolicyOf(inputs: Inputs, memory: Memory): SourcePolicy {
  const { snapshot, settings, config } = inputs.node;
  // No pod runs before there is a config, so until then the metadata may come from anywhere.
  const binding = (record: Memory["record"]) => (record?.isProvisional ? undefined : record?.source);
  const stored = () => snapshot && recall([recordSlotOf(snapshot).record], machineOf(snapshot, inputs), undefined).own;
  const isLive = settings.follow === "live";
  const isBeforePods = snapshot !== undefined && !memory.hasJoined;
  const { intent } = inputs.metadata ?? {};
  // A release ends the record, and must not make this boot's metadata count for nothing should the user undo it.
  const inUse = memory.hasJoined && !intent?.nameOnly ? intent?.source.kind : undefined;
  const [record, inLedger] = [memory.record ?? stored(), ledgerOf(inputs)?.source];
  return {
    ...sourcesUnder(settings, inLedger ?? binding(record) ?? inUse, record?.source ?? inLedger),
    knowsConfig: config !== undefined,
    allowsFirstSearch: !memory.hasGaps || isBeforePods,
    allowsLaterSearch: isBeforePods || (snapshot !== undefined && isLive),
    isLive,
  };
}
