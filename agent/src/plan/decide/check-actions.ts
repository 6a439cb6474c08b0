import { soonest } from "../../model/back-off.ts";
import { listSome } from "../../model/quote.ts";
import { describeItem } from "../items.ts";
import type { Evidence } from "../reasons.ts";
import type { Memory } from "./memory.ts";
import type { Action, CheckedAction } from "./types.ts";

export interface Checked {
  readonly actions: readonly CheckedAction[];
  /** The last attempts at the actions that are still called for. */
  readonly attempts: Memory["attempts"];
  /** Set if an action would take something away without a reason. No action is taken then. */
  readonly stopped?: string;
  readonly retryAt?: number;
}

/** The only way out of `decide`: it stops a removal that has no reason, and spaces out repeats. */
export function checkActions(
  proposed: readonly Action[],
  evidence: Evidence | undefined,
  memory: Memory,
  now: number,
): Checked {
  const unexplained = proposed.flatMap(({ loses }) => loses.filter((lost) => evidence?.(lost) === undefined));
  if (unexplained.length > 0) {
    const what = listSome([...new Set(unexplained)].map(describeItem));
    return {
      actions: [],
      attempts: undefined,
      stopped: `a change was stopped, as it would remove ${what} for no reason`,
    };
  }
  const repeated = proposed.flatMap(({ type, id }) => {
    const attempt = memory.attempts?.[type];
    return attempt?.id === id ? [[type, attempt] as const] : [];
  });
  const paused = new Map(repeated.filter(([, { notBefore }]) => now < notBefore));
  return {
    actions: proposed
      .filter(({ type }) => !paused.has(type))
      .map((action) => ({
        ...action,
        removals: action.loses.map((lost) => ({ item: describeItem(lost), reason: evidence?.(lost) ?? "" })),
      })),
    attempts: repeated.length > 0 ? Object.fromEntries(repeated) : undefined,
    retryAt: soonest(...[...paused.values()].map(({ notBefore }) => notBefore)),
  };
}
