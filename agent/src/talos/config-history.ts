import type { Clock } from "../model/ports.ts";
import {
  type ConfigChange,
  type ConfigState,
  type ConfigVersions,
  changesBetween,
  versionsOf,
} from "../model/snapshot.ts";
import { type CallContext, hasCode } from "./call.ts";
import { CONFIGS, configStateOf } from "./resources.ts";
import { type Event, EventType, list, tail } from "./state.ts";
import { Code } from "./transport.ts";

/** Enough for several of our writes in a row that each race with another writer. Older ones are asked of Talos. */
const KEPT_CHANGES = 32;
/** Fewer changes are kept of large configs: no more than this much text, but always those of the last two applies. */
const KEPT_TEXT = 16 * 2 ** 20;
const FEWEST_CHANGES = 4;
/** A write is reviewed within moments, so after a quiet spell this much text is the most that stays in memory. */
const RESTING_TEXT = 2 ** 20;
const QUIET_MS = 30_000;
/** A replay comes as one message, with four copies of a config in each event. */
const REPLAYED_TEXT = 64 * 2 ** 20;
/** After this many failures in a row, the history counts as lost. */
const MOST_FAILED_REPLAYS = 2;
/** Talos keeps no more events of one type. */
const LONGEST_TAIL = 1024;

export async function readConfig(context: CallContext): Promise<ConfigState> {
  return configStateOf(await list(context, CONFIGS));
}

/** The latest config changes without a gap: those that one watch saw, and earlier ones that Talos has replayed. */
export class ConfigHistory {
  /** The versions before the first of the changes. Undefined while there is no watch. */
  #base: ConfigVersions | undefined;
  #changes: ConfigChange[] = [];
  readonly #waiting = new Set<() => void>();
  #cancelRest: (() => void) | undefined;
  #failedReplays = 0;

  /** A watch has delivered its contents, or with no argument, has ended. */
  restart(contents?: ConfigState): void {
    this.#base = contents && versionsOf(contents);
    this.#changes = [];
    this.#cancelRest?.();
    this.#wake();
  }

  record(event: Event, clock: Clock): void {
    if (this.#base === undefined) return;
    try {
      this.#changes.push(...changesIn([event]));
    } catch {
      // A history with a gap would hide a write. Talos is asked until the next watch starts.
      this.restart();
      return;
    }
    this.#limit(clock);
    this.#wake();
  }

  async changesSince(context: CallContext, since: ConfigVersions): Promise<readonly ConfigChange[]> {
    const now = await readConfig(context);
    const count = changesBetween(since, versionsOf(now));
    if (count <= 0) return [];
    const isWanted = ({ id, current }: ConfigChange) => current.version > since[id];
    const seen = (await this.#catchUp(context, now)) ? this.#changes.filter(isWanted) : [];
    const base = this.#base;
    if (seen.length > 0 && base && changesBetween(base, since) >= 0) return seen;
    const replayed = (await this.#replay(context, count, now)).filter(isWanted);
    if (base && base === this.#base) this.#keepEarlier(replayed, base, context.clock);
    const longest = replayed.length > seen.length ? replayed : seen;
    // Early in a boot Talos replays just four events, but each also holds the version that it replaced.
    const replaced = (["persistent", "active"] as const).flatMap((id) => {
      const current = longest.find((change) => change.id === id)?.previous;
      return current ? [{ id, current }] : [];
    });
    return [...replaced.filter(isWanted), ...longest];
  }

  /**
   * Asks Talos for its last `count` events and no more, since an older config may be so large that Talos cannot send it
   * in time. A history that cannot be had is empty: the caller warns of that, and its writes go on.
   */
  async #replay(context: CallContext, count: number, now: ConfigState): Promise<readonly ConfigChange[]> {
    const fitting = Math.ceil(REPLAYED_TEXT / (4 * (now.active?.text.length ?? 1)));
    try {
      const changes = changesIn(await tail(context, CONFIGS, Math.min(count, fitting, LONGEST_TAIL)));
      this.#failedReplays = 0;
      return changes;
    } catch (error) {
      if (hasCode(error, Code.unavailable, Code.cancelled)) throw error;
      if (hasCode(error, Code.resourceExhausted) || ++this.#failedReplays >= MOST_FAILED_REPLAYS) return [];
      throw error;
    }
  }

  /** Resolves to whether the watch has seen `target`. It waits up to a second, as events can lag behind a reply. */
  #catchUp({ clock }: CallContext, target: ConfigState): Promise<boolean> {
    return new Promise((resolve) => {
      const finish = (caughtUp: boolean): void => {
        cancel();
        this.#waiting.delete(check);
        resolve(caughtUp);
      };
      const check = (): void => {
        if (this.#base === undefined) finish(false);
        else if (this.#hasSeen("active", target) && this.#hasSeen("persistent", target)) finish(true);
      };
      const cancel = clock.after(1000, () => finish(false));
      this.#waiting.add(check);
      check();
    });
  }

  /** Talos replays only its last few events, so a later replay may lack these. */
  #keepEarlier(replayed: readonly ConfigChange[], base: ConfigVersions, clock: Clock): void {
    const earlier = replayed.filter(({ id, current }) => current.version <= base[id]);
    const before = (id: keyof ConfigVersions) => base[id] - earlier.filter((change) => change.id === id).length;
    this.#base = { active: before("active"), persistent: before("persistent") };
    this.#changes = [...earlier, ...this.#changes];
    this.#limit(clock);
  }

  #limit(clock: Clock): void {
    this.#forget(KEPT_TEXT, FEWEST_CHANGES);
    this.#cancelRest?.();
    if (this.#textKept() > RESTING_TEXT) this.#cancelRest = clock.after(QUIET_MS, () => this.#forget(RESTING_TEXT, 0));
  }

  /** Drops the oldest changes until the rest fit, or only `fewest` are left. */
  #forget(mostText: number, fewest: number): void {
    for (const { id, current } of this.#changes) {
      const count = this.#changes.length;
      if (count <= fewest || (count <= KEPT_CHANGES && this.#textKept() <= mostText)) break;
      this.#base &&= { ...this.#base, [id]: current.version };
      this.#changes = this.#changes.slice(1);
    }
  }

  #textKept(): number {
    const texts = new Set(this.#changes.flatMap(({ current, previous }) => [current.text, previous?.text ?? ""]));
    return [...texts].reduce((sum, text) => sum + text.length, 0);
  }

  #hasSeen(id: keyof ConfigState, target: ConfigState): boolean {
    const latest = this.#changes.findLast((change) => change.id === id)?.current.version ?? this.#base?.[id];
    return (latest ?? 0) >= (target[id]?.version ?? 0);
  }

  #wake(): void {
    for (const check of [...this.#waiting]) check();
  }
}

function changesIn(events: readonly Event[]): ConfigChange[] {
  return events.flatMap(({ eventType, resource, old }) => {
    const written = eventType === EventType.CREATED || eventType === EventType.UPDATED;
    const current = written && resource ? CONFIGS.read(resource) : undefined;
    if (!current) return [];
    const previous = old ? CONFIGS.read(old)?.config : undefined;
    return [{ id: current.id, current: current.config, ...(previous && { previous }) }];
  });
}
