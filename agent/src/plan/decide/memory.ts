import { type BackOff, backOffMs } from "../../model/back-off.ts";
import type { KernelItem } from "../../model/kernel-network.ts";
import { same } from "../../model/same.ts";
import { type ConfigVersions, type Snapshot, versionsOf } from "../../model/snapshot.ts";
import type { NodeRecord } from "../record/record.ts";
import type { Action } from "./types.ts";
import { recent, type SteadyFlag } from "./write-pace.ts";

/** Talos activates a new config a moment before it saves it, and only the saving tells a new node from an old one. */
export const SETTLE_MS = 500;
/** Some refusals pass, such as one for a disk that the config names and that comes late. */
const REFUSAL_MS = 10 * 60_000;
const AFTER_FAILURE: BackOff = { firstMs: 250, longestMs: 30_000 };
/** Talos's watches show an action's effect a moment later. Until then the same action is not taken again. */
const AFTER_SUCCESS: Readonly<Record<Action["type"], BackOff>> = {
  review: { firstMs: 1000, longestMs: 1000 },
  config: { firstMs: 1000, longestMs: 1000 },
  network: { firstMs: 1000, longestMs: 5 * 60_000 },
  record: { firstMs: 1000, longestMs: 5 * 60_000 },
  kernel: { firstMs: 50, longestMs: 2000 },
};

/**
 * What one decision leaves to the next. It outlives a restart of the agent but not a reboot, and holds no machine
 * config and no user data. Times are the monotonic clock's.
 */
export interface Memory {
  readonly startedAt: number;
  /** An earlier run of the agent in this boot may have left less under /run than it knew. */
  readonly hasGaps?: boolean;
  /** The node is new or a clone. Undefined until decided, which has to be before our first write. */
  readonly isNew?: boolean;
  /** The kubelet or etcd has run, so pods may have too. */
  readonly hasJoined?: boolean;
  readonly record?: NodeRecord;
  /** The config has had our ledger, so one without it has lost our entries. */
  readonly hadLedger?: boolean;
  /** The first config came from the user data, by our write. */
  readonly isRecovered?: boolean;
  /** We began to hold the network before there was a config, and no config has allowed that since. */
  readonly isAheadOfConfig?: boolean;
  readonly configSeen?: { readonly versions: ConfigVersions; readonly at: number };
  /** Since when the node has had neither a config nor an address. */
  readonly unreachableSince?: number;
  /** Since when it has lacked an address that it should have. */
  readonly lackingSince?: number;
  readonly holdsVip?: SteadyFlag;
  /** Times of recent writes of the config. */
  readonly repairs?: readonly number[];
  readonly changes?: readonly number[];
  readonly kernel?: readonly HeldItem[];
  readonly attempts?: Readonly<Partial<Record<Action["type"], Attempt>>>;
  readonly refused?: readonly RefusedValue[];
}

export interface HeldItem {
  readonly item: KernelItem;
  /** `asked`: noted before the request, in case the agent dies over it. `found`: someone else had put it there. */
  readonly state: "asked" | "added" | "found";
}

/** The last action of one type. */
export interface Attempt {
  readonly id: string;
  readonly repeats: number;
  readonly notBefore: number;
  readonly failure?: string;
}

/** A config or a META value that Talos has refused, so that it is not sent over and over. */
export interface RefusedValue {
  readonly hash: string;
  readonly cause: string;
  readonly until: number;
}

export interface ActionResult {
  readonly failure?: { readonly cause: string; readonly isRefusal: boolean };
  /** A write of the config was not sent, as Talos had moved on. */
  readonly wasDropped?: boolean;
  /** Of a kernel action's items: those that were there already, and those that failed. */
  readonly found?: readonly KernelItem[];
  readonly failed?: readonly KernelItem[];
}

/** Keeps what a later Snapshot may no longer show. */
export function afterSnapshot(memory: Memory, { stage, services, config }: Snapshot, now: number): Memory {
  const { active, persistent } = config;
  const versions = versionsOf(config);
  const configSeen =
    memory.configSeen && same(memory.configSeen.versions, versions) ? memory.configSeen : { versions, at: now };
  const hasJoined =
    memory.hasJoined || (services?.some((id) => id === "kubelet" || id === "etcd") ?? stage === "running");
  // Talos saves a config from outside STATE as it activates it, so the two resources count up together. One loaded
  // from STATE is not saved again, which leaves `persistent` a version behind for the rest of the boot.
  const savedAsLoaded =
    active !== undefined && persistent?.text === active.text && persistent.version >= active.version;
  const isSettled = active !== undefined && (hasJoined || now - configSeen.at >= SETTLE_MS);
  const isNew = memory.isNew ?? (stage === "maintenance" || savedAsLoaded ? true : isSettled ? false : undefined);
  const refused = memory.refused?.filter(({ until }) => now < until);
  return { ...memory, configSeen, hasJoined, isNew, refused: refused?.length ? refused : undefined };
}

export function refusalOf(memory: Memory, hash: string): RefusedValue | undefined {
  return memory.refused?.find((refusal) => refusal.hash === hash);
}

/** Why the last attempt at this very action failed, if it did. */
export function failureOf(memory: Memory, action: Action | undefined): string | undefined {
  const attempt = action && memory.attempts?.[action.type];
  return attempt?.id === action?.id ? attempt?.failure : undefined;
}

export function afterAction(memory: Memory, action: Action, result: ActionResult, now: number): Memory {
  const { failure } = result;
  if (failure?.isRefusal && "hash" in action) {
    const refusal = { hash: action.hash, cause: failure.cause, until: now + REFUSAL_MS };
    return { ...memory, refused: [...(memory.refused ?? []), refusal] };
  }
  const last = memory.attempts?.[action.type];
  const repeats = last?.id === action.id ? last.repeats + 1 : 0;
  const notBefore = now + backOffMs(repeats, failure ? AFTER_FAILURE : AFTER_SUCCESS[action.type]);
  const attempt = { id: action.id, repeats, notBefore, failure: failure?.cause };
  const next = { ...memory, attempts: { ...memory.attempts, [action.type]: attempt } };
  if (action.type === "kernel") return { ...next, kernel: heldAfter(memory.kernel ?? [], action, result) };
  if (action.type !== "config" || failure || result.wasDropped || action.purpose === "recover") return next;
  const times = action.purpose === "repair" ? "repairs" : "changes";
  // The user's own first config takes the place of a recovered one.
  const isRecovered = memory.isRecovered && !(action.purpose === "merge" && action.over.active?.version === 2);
  return { ...next, isRecovered, [times]: [...recent(memory[times], now), now] };
}

function heldAfter(
  held: readonly HeldItem[],
  action: Extract<Action, { type: "kernel" }>,
  result: ActionResult,
): HeldItem[] {
  const keysOf = (items: readonly KernelItem[] = []) => new Set(items.map(keyOfItem));
  const [asked, removed] = [keysOf(action.add), keysOf(action.remove)];
  const [found, failed] = [keysOf(result.found), keysOf(result.failed)];
  return held.flatMap(({ item, state }): HeldItem[] => {
    const key = keyOfItem(item);
    if (failed.has(key)) return asked.has(key) && state === "asked" ? [] : [{ item, state }];
    if (removed.has(key)) return [];
    if (!asked.has(key)) return [{ item, state }];
    if (!found.has(key)) return [{ item, state: "added" }];
    return [{ item, state: state === "asked" ? "found" : state }];
  });
}

/** A link's MAC changes when it joins a bond, and that makes no other item of it. */
export function keyOfItem(item: KernelItem): string {
  return JSON.stringify({ ...item, base: undefined });
}
