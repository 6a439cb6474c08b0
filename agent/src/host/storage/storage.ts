import { AgentError, describeError } from "../../model/error.ts";
import type { Clock, Logger, NodeControl, Storage } from "../../model/ports.ts";
import type { Stage } from "../../model/snapshot.ts";
import type { NodeView } from "../../model/view.ts";
import type { Watched } from "../../model/watched.ts";
import { Cell } from "../../runtime/cell.ts";
import { selectFilesystems } from "./filesystems.ts";
import { EPHEMERAL, nodeVolumes, SYSTEM_VOLUMES, type Volume, type Volumes } from "./volumes.ts";

/** A freeze stalls etcd and every pod's writes. Kubernetes gives up on a silent node after 40 to 50 s. */
export const THAW_AFTER_MS = 30_000;
const THAW_RETRY_MS = 2000;
/** A trim holds its volume open, so it goes in steps between which a freeze or an unmount can run. */
const TRIM_STEP_BYTES = 4 * 2 ** 30;
/** Talos unmounts /var in these stages, before it stops the agent, and would wait for ever on a frozen one. */
const GOING_DOWN: readonly Stage[] = ["rebooting", "shutting down", "resetting", "upgrading"];

/** The bytes that were discarded on a volume, or why none were. */
export type Trimmed = { readonly path: string } & ({ readonly bytes: number } | { readonly error: string });

export interface NodeStorage extends Storage {
  /** Discards free ranges of at least `minimum` bytes on each of the node's volumes. */
  trim(minimum: number): Promise<Trimmed[]>;
  /** Resolves after the abort, once no operation is under way and the last thaw was tried. */
  readonly closed: Promise<void>;
}

export interface StorageOptions {
  readonly root: string;
  readonly node: Pick<NodeControl, "mounts">;
  readonly view: Watched<NodeView>;
  readonly clock: Clock;
  readonly log: Logger;
  readonly volumes?: Volumes;
}

export function openStorage(options: StorageOptions, signal: AbortSignal): NodeStorage {
  const { root, node, view, clock, log, volumes = nodeVolumes(root) } = options;
  const frozen = new Cell(false);
  let cancelTimer = () => {};
  let queue: Promise<unknown> = Promise.resolve();

  /** Runs operations one at a time, so that a thaw cannot start before the freeze that it is meant to undo. */
  function enqueue<T>(operation: () => Promise<T> | T): Promise<T> {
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
    if (!signal.aborted) cancelTimer = clock.after(ms, () => autoThaw(reason));
  }

  async function freeze(): Promise<number> {
    refuseUnlessIdle("freeze");
    const all = volumes.list();
    // Flushing /var first also shortens the time for which a freeze stalls its writers.
    for (const volume of all) {
      // A flushed volume is not reported as frozen, so a failure is only logged. It must not fail every snapshot.
      await volumes.flush(volume).catch((error) => log.warn("flush failed", { cause: describeError(error) }));
    }
    refuseUnlessIdle("freeze");
    const count = view.current.settings.freeze === "var" ? await freezeEphemeral(all) : 0;
    thawLater(THAW_AFTER_MS, `the host sent no thaw within ${THAW_AFTER_MS / 1000} s`);
    frozen.set(true);
    return count;
  }

  /** Freezes all of the system's volumes, or none. */
  async function freezeEphemeral(all: readonly Volume[]): Promise<number> {
    const system = SYSTEM_VOLUMES.flatMap((path) => all.filter((volume) => volume.path === path));
    if (system.length === 0) log.warn(`nothing to freeze: no volume is mounted at ${EPHEMERAL}`);
    for (const volume of system) {
      try {
        await volumes.freeze(volume);
      } catch (error) {
        thaw(`${volume.path} could not be frozen`);
        throw error;
      }
      log.info(`froze ${volume.path}`);
    }
    return system.length;
  }

  /** A `reason` is given when the host did not ask. */
  function thaw(reason?: string): number {
    let thawed: number;
    try {
      thawed = volumes.thaw();
    } catch (error) {
      thawLater(THAW_RETRY_MS, "the last thaw failed");
      throw error;
    }
    cancelTimer();
    frozen.set(false);
    if (thawed > 0 && reason === undefined) log.info(`thawed ${EPHEMERAL}`);
    if (thawed > 0 && reason !== undefined) log.warn(`thawed ${EPHEMERAL}`, { reason });
    return thawed;
  }

  function autoThaw(reason: string): Promise<unknown> {
    return enqueue(() => thaw(reason)).catch((error) => log.error("thaw failed", { cause: describeError(error) }));
  }

  async function trimVolume(volume: Volume, minimum: number): Promise<number> {
    let bytes = 0;
    let start = 0;
    do {
      bytes += await enqueue(() => {
        refuseUnlessIdle("trim");
        return volumes.trim(volume, start, TRIM_STEP_BYTES, minimum);
      });
      start += TRIM_STEP_BYTES;
    } while (start < volume.sizeBytes);
    return bytes;
  }

  async function trim(minimum: number): Promise<Trimmed[]> {
    refuseUnlessIdle("trim");
    const results: Trimmed[] = [];
    for (const volume of volumes.list()) {
      try {
        results.push({ path: volume.path, bytes: await trimVolume(volume, minimum) });
      } catch (error) {
        results.push({ path: volume.path, error: describeError(error) });
      }
    }
    return results;
  }

  if (volumes.isMarkedFrozen()) {
    frozen.set(true);
    autoThaw("an earlier run of the agent left it frozen");
  }

  let lastStage = view.current.stage;
  view.subscribe(({ stage }) => {
    if (stage !== lastStage && GOING_DOWN.includes(stage)) autoThaw(`Talos is ${stage}`);
    lastStage = stage;
  }, signal);

  return {
    frozen,
    filesystems: async (caller) => selectFilesystems(root, await node.mounts(caller)),
    freeze: () => enqueue(freeze),
    thaw: () => enqueue(() => thaw()),
    trim,
    closed: new Promise((resolve) => {
      const finish = () => autoThaw("the agent is stopping").then(() => resolve());
      if (signal.aborted) finish();
      else signal.addEventListener("abort", finish, { once: true });
    }),
  };
}
