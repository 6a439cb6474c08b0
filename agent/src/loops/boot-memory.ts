import type { Intent } from "../model/intent.ts";
import type { SourceKind } from "../model/metadata.ts";
import type { Refusal } from "../model/result.ts";
import { same } from "../model/same.ts";
import type { ConfigVersions } from "../model/snapshot.ts";
import type { Ledger } from "../plan/ledger/ledger.ts";

/** The last word of the sources: metadata, a refusal, or neither. */
export interface AcceptedLook {
  /** The sources that were allowed at the time. */
  readonly kinds: readonly SourceKind[];
  /** Made before the config, and so the ledger and the settings, were known. */
  readonly provisional: boolean;
  readonly intent?: Intent;
  /** The intent comes from `h=` or user data alone: it may give a name, but says nothing about the network. */
  readonly nameOnly?: boolean;
  readonly refusal?: Refusal;
  readonly unreadable?: string;
}

/** A write whose effect on concurrent writers has yet to be checked. */
export interface OpenWrite {
  /** The configs that it was planned from. */
  readonly over: ConfigVersions;
  /** Up to these versions it is known not to have taken effect. */
  readonly checked: ConfigVersions;
  readonly hash: string;
  /** It takes effect by then, or never. */
  readonly until: number;
}

/** What has to outlive a restart of the agent, but not a reboot. It holds no machine config and no user data. */
export interface BootFacts {
  /** When the agent first ran in this boot. All times are the monotonic clock's. */
  readonly startedAt: number;
  readonly look?: AcceptedLook;
  /** The node is new or a clone. Undefined until decided, which has to be before our first write. */
  readonly isNew?: boolean;
  /** The kubelet or etcd has run, so pods may have too. */
  readonly hasJoined?: boolean;
  /** The hash of the config that Talos loaded from STATE. */
  readonly firstConfig?: string;
  /** This machine's last ledger, to repair from. */
  readonly ledger?: Ledger;
  readonly recovered?: boolean;
  readonly openWrites?: readonly OpenWrite[];
  /** Times of recent writes. */
  readonly repairs?: readonly number[];
  readonly changes?: readonly number[];
  /** Warnings about other writers' changes that a write of ours displaced. */
  readonly displaced?: readonly string[];
}

export interface FactStore {
  load(): BootFacts | undefined;
  /** Never throws: without /run the agent still works, but forgets on a restart. */
  save(facts: BootFacts): void;
}

export class BootMemory {
  #facts: BootFacts;
  readonly #store: FactStore;

  constructor(store: FactStore, now: number) {
    this.#store = store;
    this.#facts = store.load() ?? { startedAt: now };
  }

  get facts(): BootFacts {
    return this.#facts;
  }

  update(change: Partial<BootFacts>): void {
    const next = { ...this.#facts, ...change };
    if (same(next, this.#facts)) return;
    this.#facts = next;
    this.#store.save(next);
  }
}
