import { AgentError } from "../model/error.ts";
import type { Clock } from "../model/ports.ts";

/**
 * Runs `work` with a signal that aborts when it is over: done, out of time, or stopped by `signal`.
 * In the last two cases this rejects at once, whether or not `work` heeds its signal.
 */
export async function withDeadline<T>(
  limit: { readonly clock: Clock; readonly ms: number; readonly signal: AbortSignal; readonly complaint: string },
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const stopping = () => new AgentError("unavailable", "the agent is stopping");
  if (limit.signal.aborted) throw stopping();
  const over = new AbortController();
  let cancelTimer = () => {};
  try {
    return await new Promise<T>((resolve, reject) => {
      cancelTimer = limit.clock.after(limit.ms, () => reject(new AgentError("unavailable", limit.complaint)));
      limit.signal.addEventListener("abort", () => reject(stopping()), { signal: over.signal });
      work(over.signal).then(resolve, reject);
    });
  } finally {
    cancelTimer();
    over.abort();
  }
}
