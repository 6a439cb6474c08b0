import { LIMITS } from "../../model/limits.ts";
import type { Clock } from "../../model/ports.ts";
import type { Dispatch } from "./dispatch.ts";
import { readPlainRequest } from "./wire/plain-request.ts";
import { ProtocolError } from "./wire/protocol-error.ts";
import { errorLine, type Request, toRequest } from "./wire/request.ts";
import { RequestStream } from "./wire/stream.ts";

/** How long a slow command may keep a ping or a sync waiting behind it. */
export const OVERTAKE_AFTER_MS = 250;
/** What a waiting request counts for against the size limit, beyond its own bytes. */
const QUEUE_ENTRY_BYTES = 256;

interface Entry {
  readonly request: Request;
  readonly bytes: number;
  /** Which of the host's writes completed it. */
  readonly write: number;
}

/**
 * The conversation with one client. Commands run one at a time and are answered in order, as replies need carry
 * no id. Two rules keep a slow command from making the agent look dead:
 * - A client sends a sync when it is new, or has given up on a reply. All that is outstanding is then dropped.
 * - A ping behind a slow command waits only briefly. That command then gets an error as its reply.
 * Neither stops a command that has begun.
 */
export class Session {
  readonly #dispatch: Dispatch;
  readonly #clock: Clock;
  readonly #send: (text: string) => void;
  readonly #stream = new RequestStream((value, bytes) => this.#accept(toRequest(value), bytes));
  #writes = 0;
  #output = "";
  #running: Entry | undefined;
  #queue: Entry[] = [];
  #queuedBytes = 0;
  /** Set while a ping or sync is in the queue. */
  #cancelOvertake: (() => void) | undefined;
  #onSettled: (() => void) | undefined;

  /** Text, in both directions, holds a byte in each character. */
  constructor(dispatch: Dispatch, clock: Clock, send: (text: string) => void) {
    this.#dispatch = dispatch;
    this.#clock = clock;
    this.#send = send;
  }

  receive(text: string): void {
    this.#writes++;
    let at = 0;
    while (at < text.length) {
      const plain = this.#stream.idle ? readPlainRequest(text, at) : undefined;
      if (plain === undefined) {
        this.#stream.write(text.slice(at));
        break;
      }
      this.#accept(plain.request, plain.bytes);
      at += plain.bytes;
    }
    this.#flush();
  }

  dropPartialRequest(): void {
    this.#stream.reset();
  }

  /** The client is gone. Its requests and pending replies are dropped, so that the next client gets none. */
  hangUp(): void {
    this.#stream.reset();
    this.#dropOutstanding();
  }

  /** Calls `action` as soon as no reply is outstanding. */
  whenSettled(action: () => void): void {
    this.#onSettled = action;
    this.#flush();
  }

  #accept(request: Request, bytes: number): void {
    const entry = { request, bytes: bytes + QUEUE_ENTRY_BYTES, write: this.#writes };
    if (this.#running !== undefined && this.#running.write !== entry.write && isSync(request)) this.#dropOutstanding();
    if (this.#running === undefined) {
      this.#start(entry);
      return;
    }
    this.#queue.push(entry);
    this.#queuedBytes += entry.bytes;
    while (this.#queuedBytes > LIMITS.qemuRequestBytes) this.#abandonRunning();
    if (isProbe(entry) && this.#queue.length > 0) {
      this.#cancelOvertake ??= this.#clock.after(OVERTAKE_AFTER_MS, () => {
        while (this.#queue.some(isProbe)) this.#abandonRunning();
        this.#flush();
      });
    }
  }

  #start(entry: Entry): void {
    const reply = this.#dispatch(entry.request, entry.bytes);
    if (typeof reply === "string") {
      this.#output += reply;
      return;
    }
    this.#running = entry;
    reply.then((text) => {
      if (this.#running !== entry) return;
      this.#finish(text);
      this.#flush();
    });
  }

  #abandonRunning(): void {
    const request = this.#running?.request;
    // A successful shutdown has no reply, and an error would tell the host that the node stays up.
    if (request === undefined || request.name === "guest-shutdown") this.#finish("");
    else
      this.#finish(
        errorLine(request, new ProtocolError(`${request.name} is still under way, and later requests are waiting`)),
      );
  }

  #finish(reply: string): void {
    this.#output += reply;
    this.#running = undefined;
    while (this.#running === undefined) {
      const next = this.#queue.shift();
      if (next === undefined) break;
      this.#queuedBytes -= next.bytes;
      this.#start(next);
    }
    if (this.#cancelOvertake !== undefined && !this.#queue.some(isProbe)) this.#stopOvertake();
  }

  #dropOutstanding(): void {
    this.#running = undefined;
    this.#queue = [];
    this.#queuedBytes = 0;
    this.#stopOvertake();
  }

  #stopOvertake(): void {
    this.#cancelOvertake?.();
    this.#cancelOvertake = undefined;
  }

  #flush(): void {
    const text = this.#output;
    this.#output = "";
    if (text !== "") this.#send(text);
    if (this.#running === undefined) this.#onSettled?.();
  }
}

function isSync({ name }: Request): boolean {
  return name === "guest-sync" || name === "guest-sync-delimited";
}

function isProbe({ request }: Entry): boolean {
  return request.name === "guest-ping" || isSync(request);
}
