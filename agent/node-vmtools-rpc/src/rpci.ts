import { type Clock, pause } from "./clock.ts";
import { hasCode, VmtoolsError } from "./error.ts";
import { type Dialer, type Link, MAX_SEND_BYTES, type Transport } from "./link.ts";

export interface Reply {
  readonly ok: boolean;
  /** The result, or the host's reason. */
  readonly data: Buffer;
}

/** Whatever can put a request to the host. */
export interface Requester {
  /** Text is sent with a final NUL, as open-vm-tools does. Bytes are sent as they are. */
  request(message: string | Uint8Array, signal?: AbortSignal): Promise<Reply>;
}

const REPLY_TIMEOUT_MS = 5000;
const FIRST_VSOCK_RETRY_MS = 2000;
const LAST_VSOCK_RETRY_MS = 300_000;
/** A checkpoint at either size step costs the channel, and a new one is cheap. */
const BACKDOOR_ATTEMPTS = 4;

/** The guest's requests, one at a time: over vsock while that works, else over the backdoor. */
export class Rpci implements Requester {
  readonly #dialer: Dialer;
  readonly #clock: Clock;
  #queue: Promise<unknown> = Promise.resolve();
  #lifetime = new AbortController();
  /** Kept open, since hosts stall quick reconnections. */
  #vsock: Link | undefined;
  #dialing: Promise<void> | undefined;
  /** Set from a failure of vsock until it serves a request again. */
  #retry: { readonly delay: number; readonly due: number } | undefined;
  #transport: Transport | undefined;

  constructor(dialer: Dialer, clock: Clock) {
    this.#dialer = dialer;
    this.#clock = clock;
  }

  /** What carried the last request. */
  get transport(): Transport | undefined {
    return this.#transport;
  }

  /** A request may reach the host twice if a channel fails before its reply. */
  async request(message: string | Uint8Array, signal?: AbortSignal): Promise<Reply> {
    const bytes = typeof message === "string" ? Buffer.from(`${message}\0`) : message;
    if (bytes.length > MAX_SEND_BYTES) {
      throw new VmtoolsError("too-large", `a request of ${bytes.length} bytes is past the host's limit of 64 KiB`);
    }
    const reply = this.#queue.then(() => this.#route(bytes, signal));
    this.#queue = reply.catch(() => {});
    return reply;
  }

  /** Lets go of the connection. A later request makes a new one. */
  close(): void {
    this.#lifetime.abort();
    this.#lifetime = new AbortController();
    this.#dropVsock();
  }

  async #route(message: Uint8Array, signal?: AbortSignal): Promise<Reply> {
    signal?.throwIfAborted();
    if (this.#retry === undefined || this.#vsock !== undefined) {
      return (await this.#overVsock(message, signal)) ?? this.#overBackdoor(message, signal);
    }
    // Dialling a silent port takes seconds, so it goes on beside the requests.
    if (this.#clock.now() >= this.#retry.due) void this.#dial();
    try {
      const reply = await this.#overBackdoor(message, signal);
      const hardened = !reply.ok && reply.data.includes("Permission denied");
      return hardened ? ((await this.#overVsock(message, signal)) ?? reply) : reply;
    } catch (error) {
      const reply = isFinal(error, signal) ? undefined : await this.#overVsock(message, signal);
      if (reply === undefined) throw error;
      return reply;
    }
  }

  /** Undefined if vsock does not work. */
  async #overVsock(message: Uint8Array, signal?: AbortSignal): Promise<Reply | undefined> {
    for (let attempt = 1; ; attempt++) {
      if (this.#vsock === undefined) await this.#dial();
      signal?.throwIfAborted();
      if (this.#vsock === undefined) return undefined;
      try {
        const reply = await this.#exchange(this.#vsock, message, signal);
        this.#retry = undefined;
        return reply;
      } catch (error) {
        this.#dropVsock();
        if (isFinal(error, signal)) throw error;
        if (attempt === 2 || !hasCode(error, "lost")) break;
      }
    }
    this.#postponeVsock();
    return undefined;
  }

  /** Each request has its own channel: the host would not notice a process that died with one open. */
  async #overBackdoor(message: Uint8Array, signal?: AbortSignal): Promise<Reply> {
    for (let attempt = 1; ; attempt++) {
      const link = this.#dialer.backdoor("rpci");
      try {
        return await this.#exchange(link, message, signal);
      } catch (error) {
        if (attempt === BACKDOOR_ATTEMPTS || !hasCode(error, "lost")) throw error;
      } finally {
        link.close();
      }
    }
  }

  async #exchange(link: Link, message: Uint8Array, signal?: AbortSignal): Promise<Reply> {
    await link.send(message, signal);
    const deadline = this.#clock.now() + REPLY_TIMEOUT_MS;
    for (let round = 0; ; round++) {
      const reply = await link.receive(round === 0, signal);
      if (reply !== undefined) {
        this.#transport = link.transport;
        return parseReply(reply);
      }
      if (this.#clock.now() >= deadline) {
        throw new VmtoolsError("timeout", `the host did not answer on ${link.transport} within 5 s`);
      }
      await pause(this.#clock, Math.min(1 + round, 25), signal);
      signal?.throwIfAborted();
    }
  }

  #dial(): Promise<void> {
    const { signal } = this.#lifetime;
    this.#dialing ??= this.#dialer.vsock("rpci", signal).then(
      (link) => {
        this.#dialing = undefined;
        if (signal.aborted) link.close();
        else this.#vsock = link;
      },
      () => {
        this.#dialing = undefined;
        this.#postponeVsock();
      },
    );
    return this.#dialing;
  }

  #postponeVsock(): void {
    const delay = this.#retry ? Math.min(this.#retry.delay * 2, LAST_VSOCK_RETRY_MS) : FIRST_VSOCK_RETRY_MS;
    this.#retry = { delay, due: this.#clock.now() + delay };
  }

  #dropVsock(): void {
    this.#vsock?.close();
    this.#vsock = undefined;
  }
}

/** Whether another transport would fare no better. */
function isFinal(error: unknown, signal?: AbortSignal): boolean {
  return signal?.aborted === true || hasCode(error, "too-large");
}

function parseReply(reply: Buffer): Reply {
  const verdict = reply.toString("latin1", 0, 2).trimEnd();
  if (verdict !== "1" && verdict !== "0") throw new VmtoolsError("lost", "the host's reply starts with no status");
  return { ok: verdict === "1", data: reply.subarray(2) };
}
