import { type BackOff, backOffMs } from "../../model/back-off.ts";
import type { Clock } from "../../model/ports.ts";
import { same } from "../../model/same.ts";
import { describeFailure, isRefusal } from "./failure.ts";

/** One thing that the host should know. It is sent again whenever `value` differs. */
export interface Fact {
  readonly name: string;
  readonly value: unknown;
  send(signal: AbortSignal): Promise<void>;
}

export interface SendFailure {
  /** The host said no, as opposed to not being reached. */
  readonly refused: boolean;
  readonly cause: string;
}

const RETRY: BackOff = { firstMs: 200, longestMs: 5000 };

/** Sends a list of facts to the host, most urgent first, and sends each again when its value changes. */
export class Publisher {
  readonly #facts: () => readonly Fact[];
  readonly #onProgress: () => void;
  readonly #clock: Clock;
  readonly #signal: AbortSignal;
  readonly #sent = new Map<string, unknown>();
  readonly #failures = new Map<string, SendFailure>();
  /** Facts that did not get through. They wait for the retry timer, whatever else changes. */
  readonly #awaitingRetry = new Set<string>();
  #running: Promise<void> | undefined;
  #cancelRetry: (() => void) | undefined;
  #retries = 0;

  /** `onProgress` is called when `failures` may have changed. */
  constructor(facts: () => readonly Fact[], onProgress: () => void, clock: Clock, signal: AbortSignal) {
    this.#facts = facts;
    this.#onProgress = onProgress;
    this.#clock = clock;
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#cancelRetry?.(), { once: true });
  }

  /** By the name of the fact. */
  get failures(): ReadonlyMap<string, SendFailure> {
    return this.#failures;
  }

  /** Sends what changed. Resolves when nothing more can be sent now, and never rejects. */
  publish(): Promise<void> {
    // The first step is deferred, so that a caller's own changes are complete before the facts are read.
    this.#running ??= Promise.resolve().then(() => this.#drain());
    return this.#running;
  }

  /** Sends the facts that `matches` picks, even if they have not changed. */
  resend(matches: (name: string) => boolean): Promise<void> {
    for (const name of [...this.#sent.keys(), ...this.#awaitingRetry].filter(matches)) {
      this.#sent.delete(name);
      this.#awaitingRetry.delete(name);
    }
    return this.publish();
  }

  /** The list is read afresh after each message, so a new address overtakes whatever was queued. */
  async #drain(): Promise<void> {
    while (!this.#signal.aborted) {
      const facts = this.#facts();
      const due = facts.find(({ name, value }) => !this.#awaitingRetry.has(name) && !same(this.#sent.get(name), value));
      if (due === undefined) {
        this.#forgetAllBut(facts);
        break;
      }
      await this.#send(due);
    }
    this.#running = undefined;
    if (this.#signal.aborted) return;
    if ([...this.#failures.values()].every(({ refused }) => refused)) this.#retries = 0;
    this.#onProgress();
  }

  async #send(fact: Fact): Promise<void> {
    // Marked as sent beforehand, so that a reset during the request clears the mark and it is sent again.
    this.#sent.set(fact.name, fact.value);
    try {
      await fact.send(this.#signal);
      this.#failures.delete(fact.name);
    } catch (error) {
      if (this.#signal.aborted) return;
      const refused = isRefusal(error);
      this.#failures.set(fact.name, { refused, cause: describeFailure(error) });
      if (!refused) this.#retryLater(fact.name);
      this.#onProgress();
    }
  }

  #retryLater(name: string): void {
    this.#sent.delete(name);
    this.#awaitingRetry.add(name);
    this.#cancelRetry ??= this.#clock.after(backOffMs(this.#retries, RETRY), () => {
      this.#cancelRetry = undefined;
      this.#retries++;
      this.#awaitingRetry.clear();
      void this.publish();
    });
  }

  /** A fact that left the list is sent again when it returns, as another agent may have overwritten it. */
  #forgetAllBut(facts: readonly Fact[]): void {
    for (const name of [...this.#sent.keys(), ...this.#failures.keys()]) {
      if (facts.some((fact) => fact.name === name)) continue;
      this.#sent.delete(name);
      this.#failures.delete(name);
    }
  }
}
