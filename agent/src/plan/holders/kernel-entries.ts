import type { KernelItem } from "../../model/kernel-network.ts";
import type { Action, ActionResult } from "../actions.ts";
import type { KernelEntry } from "../memory.ts";

// The list of what we have put into the kernel. Netlink removes nothing that is not on it.

/** A link's MAC changes when it joins a bond, and its items stay the same ones. */
export function keyOfItem(item: KernelItem): string {
  return JSON.stringify({ ...item, base: undefined });
}

/** The list once `add` has been asked for. */
export function withAsked(entries: readonly KernelEntry[], add: readonly KernelItem[]): KernelEntry[] {
  const keys = new Set(entries.map(({ item }) => keyOfItem(item)));
  return [
    ...entries,
    ...add.filter((item) => !keys.has(keyOfItem(item))).map((item) => ({ item, state: "asked" as const })),
  ];
}

/** The list after a restart. What the last run had asked for may have got in, and must not pass for someone else's. */
export function afterRestart(entries: readonly KernelEntry[]): KernelEntry[] {
  return entries.map(({ item, state }) => ({
    item,
    state: state === "asked" && item.kind !== "mtu" ? "added" : state,
  }));
}

/** The list once the kernel has answered. */
export function withAnswers(
  entries: readonly KernelEntry[],
  action: Extract<Action, { type: "kernel" }>,
  result: ActionResult,
): KernelEntry[] {
  const keysOf = (items: readonly KernelItem[] = []) => new Set(items.map(keyOfItem));
  const [asked, removed] = [keysOf(action.add), keysOf(action.remove)];
  const [found, failed] = [keysOf(result.found), keysOf(result.failed)];
  return entries.flatMap(({ item, state }): KernelEntry[] => {
    const key = keyOfItem(item);
    if (failed.has(key)) return asked.has(key) && state === "asked" ? [] : [{ item, state }];
    if (removed.has(key)) return [];
    if (!asked.has(key)) return [{ item, state }];
    if (!found.has(key)) return [{ item, state: "added" }];
    return [{ item, state: state === "asked" ? "found" : state }];
  });
}
