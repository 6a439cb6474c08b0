import type { Logger } from "../model/ports.ts";
import { same } from "../model/same.ts";
import { idOf, type Kind, type Resource } from "./resources.ts";
import { type Event, EventType } from "./state.ts";

export interface CollectionOptions<T> {
  readonly order?: (a: T, b: T) => number;
  /** True for an item whose coming and going nobody has to hear of. */
  readonly isNoise?: (item: T) => boolean;
  /** How many of the items that have gone are kept for `lastKnown`. */
  readonly mostGone?: number;
}

/** The resources of one kind, kept current from watch events. Whatever stays equal keeps its identity. */
export class Collection<T> {
  readonly kind: Kind<T>;
  readonly #log: Logger;
  readonly #order: ((a: T, b: T) => number) | undefined;
  readonly #isNoise: ((item: T) => boolean) | undefined;
  readonly #mostGone: number;
  /** Oldest first. */
  readonly #gone = new Map<string, T>();
  #byId = new Map<string, T>();
  /** The contents that a new watch has delivered so far. They replace the old ones only when complete. */
  #arriving: Map<string, T> | undefined;
  #items: readonly T[] = [];
  #stale = false;
  #warned = false;

  constructor(kind: Kind<T>, log: Logger, { order, isNoise, mostGone = 0 }: CollectionOptions<T> = {}) {
    this.kind = kind;
    this.#log = log;
    this.#order = order;
    this.#isNoise = isNoise;
    this.#mostGone = mostGone;
  }

  /** In the given order, else by id. */
  get items(): readonly T[] {
    if (this.#stale) {
      this.#stale = false;
      const items = [...this.#byId.keys()].sort().map((id) => this.#byId.get(id) as T);
      if (this.#order) items.sort(this.#order);
      if (!same(items, this.#items)) this.#items = items;
    }
    return this.#items;
  }

  /** The item, or what it was if it is among the last to have gone. */
  lastKnown(id: string): T | undefined {
    return this.#byId.get(id) ?? this.#gone.get(id);
  }

  /** Unlike `items`, this does not sort. */
  some(matches: (item: T) => boolean): boolean {
    for (const item of this.#byId.values()) if (matches(item)) return true;
    return false;
  }

  /** Call before each watch. */
  expectContents(): void {
    this.#arriving = new Map();
  }

  /** Returns whether `items` may have changed by more than noise. */
  apply({ eventType, resource }: Event): boolean {
    if (eventType === EventType.BOOTSTRAPPED) {
      this.#byId = this.#arriving ?? this.#byId;
      this.#arriving = undefined;
      this.#stale = true;
      return true;
    }
    if (!resource || (eventType ?? EventType.CREATED) > EventType.DESTROYED) return false;
    const id = idOf(resource);
    const known = this.#byId.get(id);
    const read = eventType === EventType.DESTROYED ? undefined : this.#read(resource);
    const item = same(known, read) ? known : read;
    const target = this.#arriving ?? this.#byId;
    if (item === undefined) target.delete(id);
    else target.set(id, item);
    if (item === undefined && known !== undefined) this.#keepGone(id, known);
    const changed = this.#arriving === undefined && item !== known;
    this.#stale ||= changed;
    return changed && [known, item].some((found) => found !== undefined && !this.#isNoise?.(found));
  }

  #keepGone(id: string, item: T): void {
    this.#gone.delete(id);
    this.#gone.set(id, item);
    const [oldest = id] = this.#gone.keys();
    if (this.#gone.size > this.#mostGone) this.#gone.delete(oldest);
  }

  #read(resource: Resource): T | undefined {
    try {
      return this.kind.read(resource);
    } catch {
      this.#log[this.#warned ? "debug" : "warn"]("skipped a malformed Talos resource", {
        type: this.kind.type,
        id: idOf(resource),
      });
      this.#warned = true;
      return undefined;
    }
  }
}
