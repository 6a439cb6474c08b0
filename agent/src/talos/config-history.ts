import {
  type ConfigChange,
  type ConfigState,
  type ConfigVersion,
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
/** For changes that come between the read and the replay. */
const SPARE_EVENTS = 8;
/** Talos keeps no more events of one type. */
const LONGEST_TAIL = 1024;

export async function readConfig(context: CallContext): Promise<ConfigState> {
  return configStateOf(await list(context, CONFIGS));
}

/** The latest config changes, as one unbroken watch saw them. */
export class ConfigHistory {
  /** The state before the first of the changes. Undefined while there is no watch. */
  #base: ConfigState | undefined;
  #changes: ConfigChange[] = [];
  readonly #waiting = new Set<() => void>();

  /** A watch has delivered its contents, or with no argument, has ended. */
  restart(contents?: ConfigState): void {
    this.#base = contents;
    this.#changes = [];
    this.#wake();
  }

  record(event: Event): void {
    if (this.#base === undefined) return;
    try {
      for (const { id, current, previous } of changesIn([event])) {
        this.#changes.push({ id, current: this.#shared(current), previous: previous && this.#shared(previous) });
      }
    } catch {
      // A history with a gap would hide a write. Talos is asked until the next watch starts.
      this.restart();
      return;
    }
    for (const { id, current } of this.#changes.splice(0, this.#changes.length - KEPT_CHANGES)) {
      this.#base = { ...this.#base, [id]: current };
    }
    this.#wake();
  }

  async changesSince(context: CallContext, since: ConfigVersions): Promise<readonly ConfigChange[]> {
    const now = await readConfig(context);
    const count = changesBetween(since, versionsOf(now));
    if (count <= 0) return [];
    const isWanted = ({ id, current }: ConfigChange) => current.version > since[id];
    const seen = (await this.#catchUp(context, now)) ? this.#changes.filter(isWanted) : [];
    if (seen.length > 0 && changesBetween(versionsOf(this.#base ?? {}), since) >= 0) return seen;
    const replayed = (await replay(context, count)).filter(isWanted);
    const longest = replayed.length > seen.length ? replayed : seen;
    // Early in a boot Talos replays just four events, but each also holds the version that it replaced.
    const replaced = (["persistent", "active"] as const).flatMap((id) => {
      const current = longest.find((change) => change.id === id)?.previous;
      return current ? [{ id, current }] : [];
    });
    return [...replaced.filter(isWanted), ...longest];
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

  /** One apply brings four copies of a config, and one is enough to keep. */
  #shared({ version, text }: ConfigVersion): ConfigVersion {
    return { version, text: this.#changes.find(({ current }) => current.text === text)?.current.text ?? text };
  }

  #hasSeen(id: keyof ConfigState, target: ConfigState): boolean {
    const latest = this.#changes.findLast((change) => change.id === id)?.current ?? this.#base?.[id];
    return (latest?.version ?? 0) >= (target[id]?.version ?? 0);
  }

  #wake(): void {
    for (const check of [...this.#waiting]) check();
  }
}

/** Asks Talos for past events: only a few more than needed, since each carries four copies of a config. */
async function replay(context: CallContext, count: number): Promise<readonly ConfigChange[]> {
  try {
    return changesIn(await tail(context, CONFIGS, Math.min(count + SPARE_EVENTS, LONGEST_TAIL)));
  } catch (error) {
    if (hasCode(error, Code.resourceExhausted)) return [];
    throw error;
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
