import { after } from "../../model/back-off.ts";
import type { KernelItem } from "../../model/kernel-network.ts";
import { LARGE_CONFIG } from "../../model/limits.ts";
import { memoize } from "../../model/memoize.ts";
import { same } from "../../model/same.ts";
import type { MachineConfig } from "../config/config-text.ts";
import { type Item, item as named, routeItems } from "../items.ts";
import type { Machine } from "../machine.ts";
import type { KernelEntry } from "../memory.ts";
import { CHANGE_MS } from "../observe/sighting.ts";
import { kernelItems } from "../render/kernel-items.ts";
import type { Role } from "../roles.ts";
import { userLinkOf } from "../user/left-alone.ts";
import { linkResolver } from "../user/link-resolver.ts";
import { NO_USER_LINKS, readUserLinks } from "../user/user-links.ts";
import type { ConfigProgress } from "./config.ts";
import { keyOfItem } from "./kernel-entries.ts";
import { hasSpec, isConfigured, listedIn } from "./kernel-state.ts";
import type { Step, StepInput } from "./step.ts";

export interface KernelStep extends Step {
  /** What is ours in the kernel before the action. Undefined if that list stays as it is. */
  readonly entries?: readonly KernelEntry[];
}

const linksOfConfig = memoize(({ documents }: MachineConfig, machine: Machine) =>
  readUserLinks(documents, linkResolver(documents, machine)),
);

/**
 * The kernel as a holder, off `metal`. It has what Talos's own specs lack, and lets go of it without a request once
 * Talos has adopted it.
 */
export function kernelStep(input: StepInput, role: Role, progress: ConfigProgress): KernelStep {
  const { snapshot, plan, memory, inputs } = input;
  if (role === "freeze") return {};
  const isActive = role === "maintain";
  // While the config cannot be written, our entry in it may be an old copy, or lack an item that the user has given
  // back. New metadata is different: it waits for the write.
  const mayLack = progress === "blocked" && wasWritten(input);
  const dropped = droppedAhead(input);
  const unwritten = isActive
    ? plan.unpinned.links.filter(
        (link) => mayLack || dropped.has(link.name) || !userLinkOf(link, plan.planned.configParts.written),
      )
    : [];
  if (unwritten.length === 0 && !memory.kernel?.length) return { entries: [] };
  const { config } = inputs.node;
  const configured = config?.ok ? linksOfConfig(config.value, plan.machine) : NO_USER_LINKS;
  const isTalos = (item: KernelItem) =>
    (!dropped.has(item.link) && isConfigured(item, configured)) || hasSpec(item, snapshot);

  const wanted = kernelItems(unwritten, snapshot.links).filter((item) => !isTalos(item));
  const wantedKeys = new Set(wanted.map(keyOfItem));
  // The kernel has dropped the items of a NIC that is unplugged, so there is nothing to remove.
  const names = new Set(snapshot.links.map(({ name }) => name));
  const entries = (memory.kernel ?? [])
    .filter(({ item }) => names.has(item.base.name))
    .filter(({ item, state }) =>
      // Keep tracking the address until Talos has a spec for it. Until then Talos would not delete it for us.
      item.kind === "address" && isConfigured(item, configured)
        ? !hasSpec(item, snapshot)
        : wantedKeys.has(keyOfItem(item)) || (state !== "found" && item.kind !== "mtu" && !isTalos(item)),
    );
  // Keep the items of new metadata in the kernel, although our config entry has yet to be rewritten with them.
  const ours = isActive ? kernelItems(plan.unpinned.links, snapshot.links) : [];
  const oursKeys = new Set(ours.map(keyOfItem));
  // Also keep a route whose metric that write is about to change.
  const awaited = new Set(ours.filter((item) => !wantedKeys.has(keyOfItem(item)) && !isTalos(item)).flatMap(itemsOf));
  const isAwaited = (item: KernelItem) => item.kind === "route" && itemsOf(item).some((found) => awaited.has(found));
  const remove = entries
    .map(({ item }) => item)
    .filter((item) => !oursKeys.has(keyOfItem(item)) && !isTalos(item) && !isAwaited(item))
    .reverse();

  const isListed = listedIn(snapshot, remove);
  const doneKeys = new Set(entries.filter(({ state }) => state !== "asked").map(({ item }) => keyOfItem(item)));
  // Talos lists an address for a moment after it has deleted it, so one that is new to us is added even if it is listed.
  const isDue = (item: KernelItem) =>
    doneKeys.has(keyOfItem(item)) ? item.kind !== "mtu" && !isListed(item) : item.kind === "address" || !isListed(item);
  // The kernel drops a link's routes together with its address, so they are added again with it.
  const bare = new Set(wanted.filter((item) => item.kind !== "route" && isDue(item)).map(({ link }) => link));
  // A CNI that takes a NIC into its own bridge moves the addresses there.
  const ports = new Set(snapshot.links.filter(({ masterIndex }) => masterIndex).map(({ name }) => name));
  // A bond or a bridge without members carries nothing, and changes its MAC when it gets one.
  const masters = new Set(snapshot.links.map(({ masterIndex }) => masterIndex));
  const empty = new Set(
    snapshot.links
      .filter(({ kind, index }) => ["bond", "bridge"].includes(kind) && !masters.has(index))
      .map(({ name }) => name),
  );
  const add = wanted.filter(
    (item) => !ports.has(item.link) && !empty.has(item.base.name) && (bare.has(item.link) || isDue(item)),
  );
  if (add.length + remove.length === 0) return { entries };

  const kept = new Set([...ours.flatMap(itemsOf), ...plan.planned.configParts.items]);
  const loses = remove.flatMap(itemsOf).filter((found) => !kept.has(found));
  // A route that failed is tried again at once when a lease's route to the same place comes or goes.
  const places = new Set(add.flatMap((item) => (item.kind === "route" ? `${item.to} ${item.metric}` : [])));
  const rivals = snapshot.routes.filter(({ to, metric }) => places.has(`${to} ${metric}`));
  const id = inputs.sha256(JSON.stringify([add.map(keyOfItem), remove.map(keyOfItem), rivals]));
  return { entries, action: { type: "kernel", id, add, remove, loses }, leftOver: loses };
}

/** True if the config holds the links that are to be on record, or has held them in this boot. */
export function wasWritten({ plan, memory }: StepInput): boolean {
  const { links } = plan.record.wanted;
  return (
    same(plan.ownership.ledger?.wanted.links, links) ||
    (memory.wasWritten === true && same(memory.record?.wanted.links, links))
  );
}

function itemsOf(item: KernelItem): Item[] {
  return item.kind === "address" ? [named.address(item.address)] : item.kind === "route" ? routeItems([item]) : [];
}

/**
 * The links whose address Talos has just dropped, while the config that did so is still on its way to us. A large one
 * takes long, and it nearly always is a whole config. If it renumbers the link instead, the address goes again.
 */
function droppedAhead({ snapshot, plan, memory, now }: StepInput): Set<string> {
  const isLarge = (snapshot.config.active?.text.length ?? 0) > LARGE_CONFIG;
  const hasSettled = now >= (after(memory.configSeen?.at, CHANGE_MS) ?? now);
  const items = isLarge && hasSettled ? kernelItems(plan.unpinned.links, snapshot.links) : [];
  return new Set(items.filter((item) => item.kind === "address" && !hasSpec(item, snapshot)).map(({ link }) => link));
}
