import { AgentError } from "../model/error.ts";
import type { ConfigChange, ConfigState } from "../model/snapshot.ts";
import { hasCode, type Line } from "./call.ts";
import { CONFIGS, configStateOf } from "./resources.ts";
import { type Event, EventType, list, tail } from "./state.ts";
import { Code } from "./transport.ts";

/** Enough for our write and a few that race it. Older changes come from Talos. */
const KEPT_CHANGES = 8;
/** Talos keeps no more events of one type. */
const LONGEST_TAIL = 1024;

export async function readConfig(line: Line): Promise<ConfigState> {
  return configStateOf(await list(line, CONFIGS));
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
      this.#changes.push(...changesIn([event]));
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

  async changesSince(line: Line, version: number): Promise<readonly ConfigChange[]> {
    const now = await readConfig(line);
    if (version > (now.active?.version ?? 0)) {
      throw new AgentError("unsupported", `the config has not reached version ${version} in this boot`);
    }
    if (!now.active && !now.persistent) return [];
    if (await this.#catchUp(line, now)) {
      const base = this.#base;
      const changes = [...this.#changes];
      const seen = afterActive(changes, version);
      if (seen) return seen;
      if (base && (base.active?.version ?? 0) === version) {
        if (!base.persistent) return changes;
        // Only `persistent` can have changed before the watch began. Talos may have forgotten that (early in a boot
        // it replays just four events), which is harmless if the saved config ended up as the running one.
        if (base.persistent.text === base.active?.text) return (await replay(line, version, now)) ?? changes;
      }
    }
    const replayed = await replay(line, version, now);
    if (replayed) return replayed;
    throw new AgentError("unsupported", `Talos no longer has every config change since version ${version}`);
  }

  /** Resolves to whether the watch has seen `target`. It gets a moment: its events and a reply race each other. */
  #catchUp({ clock }: Line, target: ConfigState): Promise<boolean> {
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

  #hasSeen(id: keyof ConfigState, target: ConfigState): boolean {
    const latest = this.#changes.findLast((change) => change.id === id)?.current ?? this.#base?.[id];
    return (latest?.version ?? 0) >= (target[id]?.version ?? 0);
  }

  #wake(): void {
    for (const check of [...this.#waiting]) check();
  }
}

/** Asks Talos for past events, few at first since each carries four copies of a config. */
async function replay(line: Line, version: number, now: ConfigState): Promise<readonly ConfigChange[] | undefined> {
  const writes = (now.active?.version ?? 0) - version;
  try {
    for (let count = Math.min(2 * writes + 4, LONGEST_TAIL); ; count *= 2) {
      const events = await tail(line, CONFIGS, count);
      const changes = changesIn(events);
      const found = version === 0 && isWholeHistory(changes, now) ? changes : afterActive(changes, version);
      if (found || events.length < count || count >= LONGEST_TAIL) return found;
    }
  } catch (error) {
    if (hasCode(error, Code.resourceExhausted)) return undefined;
    throw error;
  }
}

/** What follows the change that brought the active config to `version`, if `changes` reach back that far. */
function afterActive(changes: ConfigChange[], version: number): ConfigChange[] | undefined {
  const index = changes.findLastIndex(({ id, current }) => id === "active" && current.version === version);
  return index < 0 ? undefined : changes.slice(index + 1);
}

function isWholeHistory(changes: readonly ConfigChange[], now: ConfigState): boolean {
  return Object.keys(now).every((id) => changes.some((change) => change.id === id && !change.previous));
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
