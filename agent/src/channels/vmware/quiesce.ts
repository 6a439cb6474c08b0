import type { Answer, CommandHandler, Requester } from "node-vmtools-rpc";
import type { ChannelContext } from "../../model/ports.ts";
import { sleep } from "../../model/sleep.ts";
import { describeFailure } from "./failure.ts";

// Names and codes are from open-vm-tools, lib/include/vmware/guestrpc/vmbackup.h.
const SYNC_ERROR = 3;
const REMOTE_ABORT = 4;

/** The host gives up after 5 s of silence. */
const KEEP_ALIVE_MS = 2500;

/** The event that tells the host why a handshake ended early. Undefined if the snapshot was taken. */
type Ending = string | undefined;

interface Handshake {
  /** The host has been told that it may take the snapshot. */
  committed: boolean;
  readonly ended: Promise<Ending>;
  readonly end: (ending: Ending) => void;
}

export interface Quiesce {
  readonly handlers: Record<string, CommandHandler>;
  /** Ends a handshake, if there is one, as failed. Resolves once the storage is thawed. */
  cancel(reason: string): Promise<void>;
}

const NOT_IN_PROGRESS: Answer = { ok: false, data: "Error: no quiesce operation in progress" };

function failure(reason: string): Ending {
  return `req.error ${SYNC_ERROR} ${reason}`;
}

function newHandshake(): Handshake {
  let end: Handshake["end"] = () => {};
  const ended = new Promise<Ending>((resolve) => {
    end = resolve;
  });
  return { committed: false, ended, end };
}

/** The handshake of a quiesced snapshot. However it ends, the storage is thawed before the host is told. */
export function openQuiesce(rpci: Requester, { storage, clock, log }: ChannelContext, signal: AbortSignal): Quiesce {
  let current: Handshake | undefined;
  let thawed: Promise<unknown> = Promise.resolve();

  const tell = (event: string) => rpci.request(`vmbackup.eventSet ${event}`, signal);

  async function keepAlive(until: AbortSignal): Promise<void> {
    for (;;) {
      await sleep(clock, KEEP_ALIVE_MS, until);
      if (until.aborted) return;
      await tell("req.keepAlive 0 ");
    }
  }

  async function holdFrozen(handshake: Handshake): Promise<Ending> {
    const holding = new AbortController();
    const fail = (error: unknown) => handshake.end(failure(describeFailure(error)));
    let over = false;
    void handshake.ended.then(() => {
      over = true;
    });
    keepAlive(holding.signal).catch(fail);
    // The host is told beside the freeze and the thaw, never between them: it may be silent.
    tell("reset 0 ").catch(fail);
    try {
      await storage.freeze();
      storage.frozen.subscribe((frozen) => frozen || handshake.end(failure("The freeze timed out.")), holding.signal);
      handshake.committed = !over;
      if (handshake.committed) tell("prov.snapshotCommit 0 ").catch(fail);
    } catch (error) {
      fail(error);
    }
    const ending = await handshake.ended;
    holding.abort();
    return storage.thaw().then(
      () => ending,
      (error: unknown) => failure(describeFailure(error)),
    );
  }

  async function run(handshake: Handshake): Promise<void> {
    const holding = holdFrozen(handshake);
    thawed = holding;
    const ending = await holding;
    current = undefined;
    if (ending !== undefined) log.warn("a quiesced snapshot did not complete", { event: ending });
    // Both are queued now, ahead of any next handshake's events.
    await Promise.all([ending !== undefined && tell(ending), tell("req.done 0 ")]);
  }

  function start(): Answer {
    if (current) return { ok: false, data: "Quiesce operation already in progress." };
    const handshake = newHandshake();
    current = handshake;
    run(handshake).catch((error: unknown) => {
      log.debug("the host was not told that quiescing ended", { cause: describeFailure(error) });
    });
    return { ok: true };
  }

  function finish(ending: Ending): Answer {
    if (!current) return NOT_IN_PROGRESS;
    if (ending === undefined && !current.committed)
      return { ok: false, data: "Error: unexpected state for quiesce done message." };
    current.end(ending);
    return { ok: true };
  }

  return {
    handlers: {
      "vmbackup.start": start,
      "vmbackup.snapshotDone": () => finish(undefined),
      "vmbackup.abort": () => finish(`req.aborted ${REMOTE_ABORT} Quiesce canceled.`),
    },
    async cancel(reason) {
      current?.end(failure(reason));
      await thawed;
    },
  };
}
