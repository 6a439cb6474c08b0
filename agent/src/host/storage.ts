import { Cell, type Watched } from "../model/cell.ts";
import { AgentError, describeError } from "../model/error.ts";
import type { Clock, Logger, NodeControl, Storage } from "../model/ports.ts";
import type { Stage } from "../model/snapshot.ts";
import type { NodeView } from "../model/view.ts";
import { selectFilesystems } from "./filesystems.ts";
import { ephemeralVolume, type Volume } from "./volume.ts";

/** A freeze stalls etcd and every pod's writes. Kubernetes gives up on a silent node after 40 to 50 s. */
export const THAW_AFTER_MS = 30_000;
const THAW_RETRY_MS = 2000;
/** A trim holds /var open, so it goes in steps between which a freeze or an unmount can have its turn. */
const TRIM_STEP_BYTES = 4 * 2 ** 30;
/** Talos unmounts /var in these stages, before it stops the agent, and would wait for ever on a frozen one. */
const GOING_DOWN: readonly Stage[] = ["rebooting", "shutting down", "resetting", "upgrading"];

export interface NodeStorage extends Storage {
  /** Discards free ranges of at least `minimum` bytes on the ephemeral volume. Undefined if there is none. */
  trim(minimum: number, signal: AbortSignal): Promise<number | undefined>;
  /** Resolves after the abort, once no operation is under way and the last thaw was tried. */
  readonly closed: Promise<void>;
}

export interface StorageOptions {
  readonly root: string;
  readonly node: Pick<NodeControl, "mounts">;
  readonly view: Watched<NodeView>;
  readonly clock: Clock;
  readonly log: Logger;
  readonly volume?: Volume;
}

export function openStorage(options: StorageOptions, signal: AbortSignal): NodeStorage {
  const { root, node, view, clock, log, volume = ephemeralVolume(root) } = options;
  const frozen = new Cell(false);
  let cancelTimer = () => {};
  let queue: Promise<unknown> = Promise.resolve();

  /** A thaw must not overtake the freeze that it is meant to undo. */
  function inTurn<T>(operation: () => Promise<T>): Promise<T> {
    const result = queue.then(operation);
    queue = result.catch(() => {});
    return result;
  }

  function refuseUnlessIdle(action: string): void {
    const { stage } = view.current;
    if (signal.aborted) throw new AgentError("refused", `cannot ${action}: the agent is stopping`);
    if (GOING_DOWN.includes(stage)) throw new AgentError("refused", `cannot ${action}: Talos is ${stage}`);
    if (frozen.current) throw new AgentError("refused", `cannot ${action}: the file systems are frozen`);
  }

  function thawLater(ms: number, reason: string): void {
    cancelTimer();
    if (!signal.aborted) cancelTimer = clock.after(ms, () => thawUnasked(reason));
  }

  async function freeze(): Promise<number> {
    refuseUnlessIdle("freeze");
    let count = 0;
    if (view.current.settings.freeze === "sync") await volume.flush();
    else if (await volume.freeze()) count = 1;
    else log.warn("nothing to freeze: /var is not the EPHEMERAL volume");
    thawLater(THAW_AFTER_MS, `the host sent no thaw within ${THAW_AFTER_MS / 1000} s`);
    frozen.set(true);
    if (count > 0) log.info("froze /var");
    return count;
  }

  async function thaw(reason?: string): Promise<number> {
    let thawed: boolean;
    try {
      thawed = await volume.thaw();
    } catch (error) {
      thawLater(THAW_RETRY_MS, "the last thaw failed");
      throw error;
    }
    cancelTimer();
    frozen.set(false);
    if (thawed && reason === undefined) log.info("thawed /var");
    if (thawed && reason !== undefined) log.warn("thawed /var", { reason });
    return thawed ? 1 : 0;
  }

  function thawUnasked(reason: string): Promise<unknown> {
    return inTurn(() => thaw(reason)).catch((error) => log.error("thaw failed", { cause: describeError(error) }));
  }

  async function trim(minimum: number, caller: AbortSignal): Promise<number | undefined> {
    let total = 0;
    for (let start = 0; ; start += TRIM_STEP_BYTES) {
      if (caller.aborted) throw new AgentError("unavailable", "the trim was cancelled");
      const step = await inTurn(() => {
        refuseUnlessIdle("trim");
        return volume.trim(start, TRIM_STEP_BYTES, minimum);
      });
      if (step === undefined) return start === 0 ? undefined : total;
      total += step.bytes;
      if (step.reachedEnd) return total;
    }
  }

  function close(): Promise<unknown> {
    const reason = "the agent is stopping";
    cancelTimer();
    try {
      // The process may exit before another turn of the event loop. A freeze still under way is left to the queue.
      if (frozen.current && volume.thawNow()) log.warn("thawed /var", { reason });
    } catch (error) {
      log.error("thaw failed", { cause: describeError(error) });
    }
    return thawUnasked(reason);
  }

  if (volume.isMarkedFrozen()) {
    frozen.set(true);
    thawUnasked("an earlier run of the agent left it frozen");
  }

  let lastStage = view.current.stage;
  view.subscribe(({ stage }) => {
    if (stage !== lastStage && GOING_DOWN.includes(stage)) thawUnasked(`Talos is ${stage}`);
    lastStage = stage;
  }, signal);

  return {
    frozen,
    filesystems: async (caller) => selectFilesystems(root, await node.mounts(caller)),
    freeze: () => inTurn(freeze),
    thaw: () => inTurn(() => thaw()),
    trim,
    closed: new Promise((resolve) => {
      const finish = () => close().then(() => resolve());
      if (signal.aborted) finish();
      else signal.addEventListener("abort", finish, { once: true });
    }),
  };
}
