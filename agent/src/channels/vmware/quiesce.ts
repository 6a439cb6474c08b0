import type { Answer, CommandHandler, Requester } from "node-vmtools-rpc";
import type { ChannelContext } from "../../model/ports.ts";
import { sleep } from "../../runtime/sleep.ts";
import { describeFailure } from "./failure.ts";

// Names and codes are from open-vm-tools, lib/include/vmware/guestrpc/vmbackup.h.
const SYNC_ERROR = 3;
const REMOTE_ABORT = 4;

/** The host gives up after 5 s of silence. */
const KEEP_ALIVE_MS = 2500;
/** With nothing frozen, a slow snapshot does no harm. */
const SNAPSHOT_TIMEOUT_MS = 15 * 60_000;
/** Taking the snapshot can break the connection. The host then sends `snapshotDone` on the next one. */
const RECONNECT_TIMEOUT_MS = 10_000;

/** The event that tells the host why a handshake ended early. Undefined if the snapshot was taken. */
type FailureEvent = string | undefined;

interface Handshake {
  /** The host has been told that it may take the snapshot. */
  committed: boolean;
  /** A file system is frozen, or about to be. Only then does it cost anything to wait for the host. */
  stallsWrites: boolean;
  /** Aborts at the first call of `end`. Later calls have no effect. */
  readonly finished: AbortSignal;
  readonly ended: Promise<FailureEvent>;
  readonly end: (failureEvent: FailureEvent) => void;
}

export interface Quiesce {
  readonly handlers: Record<string, CommandHandler>;
  /** Ends a handshake, if there is one, as failed. Resolves once the storage is thawed. */
  cancel(reason: string): Promise<void>;
  /** The channel was lost or reset. With nothing frozen the handshake goes on, and else it ends soon. */
  interrupt(reason: string): void;
}

const CANCELED: FailureEvent = `req.aborted ${REMOTE_ABORT} Quiesce canceled.`;
const NOT_IN_PROGRESS: Answer = { ok: false, data: "Error: no quiesce operation in progress" };
const TOO_EARLY: Answer = { ok: false, data: "Error: unexpected state for quiesce done message." };

function failure(reason: string): FailureEvent {
  return `req.error ${SYNC_ERROR} ${reason}`;
}

function newHandshake(stallsWrites: boolean): Handshake {
  const finished = new AbortController();
  let resolve: Handshake["end"] = () => {};
  const ended = new Promise<FailureEvent>((settle) => {
    resolve = settle;
  });
  const end = (failureEvent: FailureEvent) => {
    resolve(failureEvent);
    finished.abort();
  };
  return { committed: false, stallsWrites, finished: finished.signal, ended, end };
}

/** The handshake of a quiesced snapshot. However it ends, the storage is thawed before the host is told. */
export function openQuiesce(
  rpci: Requester,
  { storage, view, clock, log }: ChannelContext,
  signal: AbortSignal,
): Quiesce {
  let current: Handshake | undefined;
  let thawed: Promise<unknown> = Promise.resolve();

  const sendEvent = (event: string) => rpci.request(`vmbackup.eventSet ${event}`, signal);

  /** A host that refuses an event has given the snapshot up, and will not say so in any other way. */
  async function tell(handshake: Handshake, event: string): Promise<void> {
    if (!(await sendEvent(event)).ok) handshake.end(CANCELED);
  }

  async function keepAlive(handshake: Handshake): Promise<void> {
    for (;;) {
      await sleep(clock, KEEP_ALIVE_MS, handshake.finished);
      if (handshake.finished.aborted) return;
      await tell(handshake, "req.keepAlive 0 ");
    }
  }

  function failAfter(handshake: Handshake, ms: number, reason: string): void {
    void sleep(clock, ms, handshake.finished).then(() => handshake.end(failure(reason)));
  }

  async function holdFrozen(handshake: Handshake): Promise<FailureEvent> {
    const { finished, end } = handshake;
    const fail = (error: unknown) => end(failure(describeFailure(error)));
    failAfter(handshake, SNAPSHOT_TIMEOUT_MS, "The host did not finish the snapshot.");
    keepAlive(handshake).catch(fail);
    // Events are not awaited here: a host that does not answer must not delay the thaw.
    tell(handshake, "reset 0 ").catch(fail);
    try {
      const count = await storage.freeze();
      handshake.stallsWrites = count > 0;
      if (count > 0) storage.frozen.subscribe((frozen) => frozen || end(failure("The freeze timed out.")), finished);
      handshake.committed = !finished.aborted;
      if (handshake.committed) tell(handshake, "prov.snapshotCommit 0 ").catch(fail);
    } catch (error) {
      fail(error);
    }
    const failureEvent = await handshake.ended;
    return storage.thaw().then(
      () => failureEvent,
      (error: unknown) => failure(describeFailure(error)),
    );
  }

  async function run(handshake: Handshake): Promise<void> {
    const holding = holdFrozen(handshake);
    thawed = holding;
    const failureEvent = await holding;
    current = undefined;
    if (failureEvent !== undefined) log.warn("a quiesced snapshot did not complete", { event: failureEvent });
    // Both are queued now, ahead of any next handshake's events.
    await Promise.all([failureEvent !== undefined && sendEvent(failureEvent), sendEvent("req.done 0 ")]);
  }

  function start(): Answer {
    if (current) return { ok: false, data: "Quiesce operation already in progress." };
    const handshake = newHandshake(view.current.settings.freeze === "var");
    current = handshake;
    run(handshake).catch((error: unknown) => {
      log.debug("the host was not told that quiescing ended", { cause: describeFailure(error) });
    });
    return { ok: true };
  }

  function finish(failureEvent: FailureEvent): Answer {
    if (!current) return NOT_IN_PROGRESS;
    if (failureEvent === undefined && !current.committed) return TOO_EARLY;
    current.end(failureEvent);
    return { ok: true };
  }

  return {
    handlers: {
      "vmbackup.start": start,
      // Its options are about scripts, manifests and applications, of which a node has none.
      "vmbackup.startWithOpts": start,
      "vmbackup.snapshotDone": () => finish(undefined),
      "vmbackup.abort": () => finish(CANCELED),
    },
    async cancel(reason) {
      current?.end(failure(reason));
      await thawed;
    },
    interrupt(reason) {
      if (!current?.stallsWrites) return;
      if (current.committed) failAfter(current, RECONNECT_TIMEOUT_MS, reason);
      else current.end(failure(reason));
    },
  };
}
