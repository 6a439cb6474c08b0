import { AgentError } from "../model/error.ts";
import type { Clock } from "../model/ports.ts";

export interface Deadline {
  readonly clock: Clock;
  readonly ms: number;
  readonly signal: AbortSignal;
  /** The message of the error if time runs out. */
  readonly message: string;
  /** How long the work may still take once `signal` aborts. For work that cannot be cancelled, such as a disk read. */
  readonly graceMs?: number;
}

/**
 * Runs `work`, and rejects with `unavailable` if time runs out or `signal` aborts, even if `work` never settles.
 * The signal that `work` gets aborts as soon as the result is known, so it can also be used to clean up.
 */
export async function withDeadline<T>(
  { clock, ms, signal, message, graceMs }: Deadline,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const stopping = () => new AgentError("unavailable", "the agent is stopping");
  if (signal.aborted) throw stopping();
  const finished = new AbortController();
  let cancelTimer = () => {};
  let cancelGrace = () => {};
  try {
    return await new Promise<T>((resolve, reject) => {
      cancelTimer = clock.after(ms, () => reject(new AgentError("unavailable", message)));
      const onAbort = () => {
        if (graceMs === undefined) reject(stopping());
        else cancelGrace = clock.after(graceMs, () => reject(stopping()));
      };
      signal.addEventListener("abort", onAbort, { signal: finished.signal });
      work(finished.signal).then(resolve, reject);
    });
  } finally {
    cancelTimer();
    cancelGrace();
    finished.abort();
  }
}
