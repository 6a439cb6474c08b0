import { setImmediate as turn } from "node:timers/promises";
import type { Clock } from "../../agent/src/model/ports.ts";

interface Timer {
  at: number;
  action: () => void;
}

/** A clock that moves only when told to. Timers that are due together fire in the order that they were set. */
export class VirtualClock implements Clock {
  #now = 0;
  readonly #timers: Timer[] = [];

  now(): number {
    return this.#now;
  }

  get pendingTimers(): number {
    return this.#timers.length;
  }

  after(ms: number, action: () => void): () => void {
    const timer = { at: this.#now + ms, action };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    return () => {
      const index = this.#timers.indexOf(timer);
      if (index >= 0) this.#timers.splice(index, 1);
    };
  }

  /** As a paused VM sees it: the time is gone, and all that fell due in it fires late. */
  jump(ms: number): void {
    this.#now += ms;
  }

  /** Lets `ms` pass. Whatever a timer sets off has run its course before the next one fires. */
  async advance(ms: number): Promise<void> {
    const end = this.#now + ms;
    for (;;) {
      // The first turn ends the promise chains, and the second the immediates that those have set.
      await turn();
      await turn();
      const [timer] = this.#timers;
      if (timer === undefined || timer.at > end) break;
      this.#timers.shift();
      this.#now = Math.max(this.#now, timer.at);
      timer.action();
    }
    this.#now = Math.max(this.#now, end);
  }

  /** Lets time pass until `promise` settles, and gives its outcome. */
  async run<T>(promise: Promise<T>): Promise<T> {
    let settled = false;
    const done = () => {
      settled = true;
    };
    promise.then(done, done);
    await this.advance(0);
    while (!settled) {
      const [timer] = this.#timers;
      if (timer === undefined) throw new Error("no timer is left that could settle the promise");
      await this.advance(timer.at - this.#now);
    }
    return promise;
  }
}
