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
  /** Set if an action would take something away without a reason. */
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
  const unexplained = ({ loses }: Action) => loses.filter((lost) => evidence?.(lost) === undefined);
  const what = [...new Set(proposed.flatMap(unexplained))].map(describeItem);
  // The plan is in doubt then, so META keeps what it has. What only gives the node something still goes ahead.
  const allowed = proposed.filter(
    (action) =>
      what.length === 0 || (unexplained(action).length === 0 && action.type !== "record" && action.type !== "network"),
  );
  const repeated = allowed.flatMap(({ type, id }) => {
    const attempt = memory.attempts?.[type];
    return attempt?.id === id ? [[type, attempt] as const] : [];
  });
  const paused = new Map(repeated.filter(([, { notBefore }]) => now < notBefore));
  return {
    stopped: what.length > 0 ? `a change was stopped, as it would remove ${listSome(what)} for no reason` : undefined,
    actions: allowed
      .filter(({ type }) => !paused.has(type))
      .map((action) => ({
        ...action,
        removals: action.loses.map((lost) => ({ item: describeItem(lost), reason: evidence?.(lost) ?? "" })),
      })),
    attempts: repeated.length > 0 ? Object.fromEntries(repeated) : undefined,
    retryAt: soonest(...[...paused.values()].map(({ notBefore }) => notBefore)),
  };
}
