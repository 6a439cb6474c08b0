import { ERRNO, type SystemCalls, systemError } from "../../../host/addon.ts";
import { type BackOff, backOffMs } from "../../../model/back-off.ts";
import type { AgentError } from "../../../model/error.ts";
import type { Clock } from "../../../model/ports.ts";
import type { Dispatch } from "../dispatch.ts";
import { Session } from "../session.ts";

/** A partial request this old is dropped: the guest cannot see a client change that falls between two reads. */
export const PARTIAL_REQUEST_MS = 10_000;
/** Every client starts with a sync request, so one at the start of a write shows that the client has changed. */
const SYNC_REQUEST = /^\{\s*(?:"arguments":\s*\{"id":\s*\d+\},\s*)?"execute":\s*"guest-sync/;
/** The driver delivers data at once but reports a new client later, so a request can arrive before its client. */
export const ATTACH_LAG_MS = 500;
/** Reads in a row before the rest of the agent gets a turn. */
const READS_PER_TURN = 16;
/** The driver raises no signal when there is room to write again, so a blocked write is retried on a timer. */
const WRITE_RETRY: BackOff = { firstMs: 2, longestMs: 2000 };
/** The driver hands over one page for each read. */
const READ_BYTES = 4096;

export interface PortOptions {
  /** A non-blocking descriptor. */
  readonly fd: number;
  readonly system: Pick<SystemCalls, "read" | "write" | "hungUp">;
  readonly dispatch: Dispatch;
  readonly clock: Clock;
  /** The descriptor is of no more use, as after an unplug. */
  readonly onLost: (error: AgentError) => void;
}

/**
 * Serves an open virtio-serial port. While no client is attached on the host, it reads as at its end and polls as
 * ready, so neither a stream nor epoll can wait on it. The driver does raise SIGIO for data, attach, detach and
 * unplug: call `service` for each.
 */
export class Port {
  readonly #options: PortOptions;
  readonly #session: Session;
  readonly #input = Buffer.allocUnsafe(READ_BYTES);
  #unsent: Buffer | undefined;
  #lastInputAt = 0;
  /** The driver has shown a client as attached since the last input. */
  #senderSeen = true;
  #writeRetries = 0;
  #cancelTimer: (() => void) | undefined;
  #stopped = false;

  constructor(options: PortOptions) {
    this.#options = options;
    this.#session = new Session(options.dispatch, options.clock, (text) => this.#send(text));
  }

  service(): void {
    this.#write();
    // No more is read while replies are stuck, or they would pile up without bound.
    for (let reads = 0; reads < READS_PER_TURN; reads++) {
      if (this.#stopped || this.#unsent !== undefined || !this.#read()) return;
    }
    if (!this.#stopped) this.#serviceAfter(0);
  }

  /** After this the descriptor is not used again. */
  stop(): void {
    this.#stopped = true;
    this.#unsent = undefined;
    this.#cancelTimer?.();
    this.#session.hangUp();
  }

  /** False once there is nothing more to read. */
  #read(): boolean {
    const { fd, system, clock } = this.#options;
    const count = system.read(fd, this.#input);
    if (count > 0) {
      const now = clock.now();
      const text = this.#input.toString("latin1", 0, count);
      if (now - this.#lastInputAt > PARTIAL_REQUEST_MS || SYNC_REQUEST.test(text)) this.#session.dropPartialRequest();
      this.#lastInputAt = now;
      this.#senderSeen = false;
      this.#session.receive(text);
    } else if (count === ERRNO.again) this.#senderSeen = true;
    else if (count < 0) this.#lose("read", count);
    else if (this.#awaitsSender()) this.#session.dropPartialRequest();
    else this.#session.hangUp();
    return count > 0;
  }

  /** With no client attached: whether the last input's sender may still be reported. If so, schedules a recheck. */
  #awaitsSender(): boolean {
    const ms = this.#senderSeen ? 0 : this.#lastInputAt + ATTACH_LAG_MS - this.#options.clock.now();
    if (ms > 0) this.#serviceAfter(Math.ceil(ms));
    return ms > 0;
  }

  #send(text: string): void {
    if (this.#stopped) return;
    const bytes = Buffer.from(text, "latin1");
    this.#unsent = this.#unsent === undefined ? bytes : Buffer.concat([this.#unsent, bytes]);
    this.#write();
  }

  #write(): void {
    const { fd, system } = this.#options;
    while (this.#unsent !== undefined) {
      const count = system.write(fd, this.#unsent);
      if (count > 0) {
        this.#unsent = count < this.#unsent.length ? this.#unsent.subarray(count) : undefined;
        // Nothing was read while the write was blocked, so that time does not count against a partial request.
        if (this.#writeRetries > 0) this.#lastInputAt = this.#options.clock.now();
        this.#writeRetries = 0;
        this.#senderSeen = true;
      } else if (count !== ERRNO.again && count !== 0) {
        this.#lose("write", count);
      } else if (system.hungUp(fd)) {
        if (this.#awaitsSender()) return;
        this.#unsent = undefined;
      } else {
        this.#serviceAfter(backOffMs(this.#writeRetries++, WRITE_RETRY));
        return;
      }
    }
  }

  #serviceAfter(ms: number): void {
    this.#cancelTimer?.();
    this.#cancelTimer = this.#options.clock.after(ms, () => this.service());
  }

  #lose(action: string, result: number): void {
    this.stop();
    this.#options.onLost(systemError(`${action} the port`, result));
  }
}
