import { ERRNO, type SystemCalls, systemError } from "../../host/addon.ts";
import type { AgentError } from "../../model/error.ts";
import type { Clock } from "../../model/ports.ts";
import type { Dispatch } from "./dispatch.ts";
import { Session } from "./session.ts";

/** The guest misses a reconnection that falls between two of its reads. Half a request this old is dropped anyway. */
export const PARTIAL_REQUEST_MS = 10_000;
/** Reads in a row before the rest of the agent gets a turn. */
const READS_PER_TURN = 16;
/** The driver raises no signal when there is room to write again, so a blocked write is retried on a timer. */
const WRITE_RETRY_MS = { first: 2, last: 2000 } as const;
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
  #retryMs: number = WRITE_RETRY_MS.first;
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
      if (now - this.#lastInputAt > PARTIAL_REQUEST_MS) this.#session.dropPartialRequest();
      this.#lastInputAt = now;
      this.#session.receive(this.#input.toString("latin1", 0, count));
    } else if (count === 0) this.#session.hangUp();
    else if (count !== ERRNO.again) this.#lose("read", count);
    return count > 0;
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
        this.#retryMs = WRITE_RETRY_MS.first;
      } else if (count !== ERRNO.again && count !== 0) {
        this.#lose("write", count);
      } else if (system.hungUp(fd)) {
        this.#unsent = undefined;
      } else {
        this.#serviceAfter(this.#retryMs);
        this.#retryMs = Math.min(this.#retryMs * 2, WRITE_RETRY_MS.last);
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
