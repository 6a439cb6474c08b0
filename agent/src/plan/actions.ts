import type { KernelItem } from "../model/kernel-network.ts";
import type { ConfigState, MetaKey } from "../model/snapshot.ts";
import type { Item } from "./items.ts";

/** Actions of one type run one at a time, and never wait for those of another type. */
export type Action = {
  /** Tells a repeat of the last attempt from a new one. */
  readonly id: string;
  /** What the node loses by it. */
  readonly loses: readonly Item[];
} & (
  | { readonly type: "review"; readonly state: ConfigState; readonly asksOrigin?: boolean }
  | {
      readonly type: "config";
      readonly purpose: "change" | "repair" | "merge" | "first" | "recover" | "restage";
      readonly text: string;
      readonly hash: string;
      /** The write is dropped if the config is no longer this. */
      readonly over: ConfigState;
      /** About a change that can no longer be put back after this write. It stands for the rest of the boot. */
      readonly warning?: string;
    }
  /** META's network key, and the record. Without a value the key is deleted. */
  | { readonly type: "network" | "record"; readonly key: MetaKey; readonly value?: string; readonly hash: string }
  | { readonly type: "kernel"; readonly add: readonly KernelItem[]; readonly remove: readonly KernelItem[] }
);

/** One thing that an action adds or removes, in words. */
export interface Entry {
  readonly item: string;
  readonly reason: string;
  /** Where the change comes from, if that is not the metadata in use. */
  readonly source?: string;
}

/** An action that has passed the guard. */
export type CheckedAction = Action & { readonly removals: readonly Entry[] };

export interface ActionResult {
  readonly failure?: { readonly cause: string; readonly isRefusal: boolean };
  /** A write of the config was not sent, as Talos had moved on. */
  readonly wasDropped?: boolean;
  /** Of a kernel action's items: those that were there already, and those that failed. */
  readonly found?: readonly KernelItem[];
  readonly failed?: readonly KernelItem[];
}
