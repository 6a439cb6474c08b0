import type { BackOff } from "../model/back-off.ts";
import { backOffMs, soonest } from "../model/back-off.ts";
import type { Action, ActionResult, CheckedAction } from "./actions.ts";
import { withAnswers } from "./holders/kernel-entries.ts";
import type { Memory, RefusedValue } from "./memory.ts";
import { recent } from "./pacing.ts";

/** Some refusals pass, such as one for a disk that the config names and that comes late. */
const REFUSAL_MS = 10 * 60_000;
const AFTER_URGENT_REFUSAL: BackOff = { firstMs: 1000, longestMs: REFUSAL_MS / 2 };
const AFTER_FAILURE: BackOff = { firstMs: 250, longestMs: 30_000 };
/** Talos's watches show an action's effect a moment later. Until then the same action is not taken again. */
const AFTER_SUCCESS: Readonly<Record<Action["type"], BackOff>> = {
  review: { firstMs: 1000, longestMs: 1000 },
  config: { firstMs: 1000, longestMs: 1000 },
  network: { firstMs: 1000, longestMs: 5 * 60_000 },
  record: { firstMs: 1000, longestMs: 5 * 60_000 },
  kernel: { firstMs: 50, longestMs: 2000 },
};

export function refusalOf(memory: Memory, hash: string): RefusedValue | undefined {
  return memory.refused?.find((refusal) => refusal.hash === hash);
}

/** The same for a write that gives a member its name or node IP back, which cannot wait as long for a refusal to pass. */
export function urgentRefusalOf(memory: Memory, hash: string, now: number): RefusedValue | undefined {
  const refusal = refusalOf(memory, hash);
  if (refusal === undefined) return undefined;
  const until = refusal.until - REFUSAL_MS + backOffMs(refusal.repeats ?? 0, AFTER_URGENT_REFUSAL);
  return now < until ? { ...refusal, until } : undefined;
}

/** Why the last attempt at this very action failed, if it did. */
export function lastFailureOf(memory: Memory, action: Action | undefined): string | undefined {
  const attempt = action && memory.attempts?.[action.type];
  return attempt?.id === action?.id ? attempt?.failure : undefined;
}

export interface DueActions {
  readonly actions: readonly CheckedAction[];
  /** The last attempts at the actions that are still called for. */
  readonly attempts: Memory["attempts"];
  readonly retryAt?: number;
}

/** Leaves out the actions that repeat their last attempt too soon. */
export function dueActions(actions: readonly CheckedAction[], memory: Memory, now: number): DueActions {
  const repeated = actions.flatMap(({ type, id }) => {
    const attempt = memory.attempts?.[type];
    return attempt?.id === id ? [[type, attempt] as const] : [];
  });
  const paused = new Map(repeated.filter(([, { notBefore }]) => now < notBefore));
  return {
    actions: actions.filter(({ type }) => !paused.has(type)),
    attempts: repeated.length > 0 ? Object.fromEntries(repeated) : undefined,
    retryAt: soonest(...[...paused.values()].map(({ notBefore }) => notBefore)),
  };
}

/** The memory once an action has ended. */
export function afterAction(memory: Memory, action: Action, result: ActionResult, now: number): Memory {
  const { failure } = result;
  if (failure?.isRefusal && "hash" in action) {
    const earlier = refusalOf(memory, action.hash);
    const repeats = earlier ? (earlier.repeats ?? 0) + 1 : 0;
    const refusal = { hash: action.hash, cause: failure.cause, until: now + REFUSAL_MS, repeats };
    return { ...memory, refused: [...(memory.refused ?? []).filter((other) => other !== earlier), refusal] };
  }
  const last = memory.attempts?.[action.type];
  const repeats = last?.id === action.id ? last.repeats + 1 : 0;
  const notBefore = now + backOffMs(repeats, failure ? AFTER_FAILURE : AFTER_SUCCESS[action.type]);
  const attempt = { id: action.id, repeats, notBefore, failure: failure?.cause };
  const next = { ...memory, attempts: { ...memory.attempts, [action.type]: attempt } };
  if (action.type === "kernel") return { ...next, kernel: withAnswers(memory.kernel ?? [], action, result) };
  if (action.type !== "config" || failure || result.wasDropped) return next;
  if (["first", "recover", "restage"].includes(action.purpose)) return next;
  const times = action.purpose === "repair" ? "repairs" : "changes";
  // The user's own first config takes the place of a recovered one.
  const isRecovered = memory.isRecovered && !(action.purpose === "merge" && action.over.active?.version === 2);
  const refused = memory.refused?.filter(({ hash }) => hash !== action.hash);
  return { ...next, isRecovered, refused, [times]: [...recent(memory[times], now), now] };
}
