import type { KernelItem } from "../../model/kernel-network.ts";
import type { NodeState } from "../../model/node-state.ts";
import type { ConfigureOutcome } from "../../model/outcome.ts";
import type { Result } from "../../model/result.ts";
import type { Settings } from "../../model/settings.ts";
import type { ConfigState, ConfigVersions, MetaKey, Snapshot } from "../../model/snapshot.ts";
import type { State } from "../../model/status.ts";
import type { MachineConfig } from "../config/config-text.ts";
import type { Item } from "../items.ts";
import type { ConfigPlan } from "../plan-config.ts";
import type { NodePlan } from "../plan-node.ts";
import type { RecordSlot } from "../record/meta-record.ts";
import type { Memory } from "./memory.ts";
import type { PushedMetadata } from "./pushed.ts";
import type { AcceptedMetadata, SourcePolicy } from "./source-policy.ts";

export interface ObservedNode extends NodeState {
  /** The running config, parsed. */
  readonly config?: Result<MachineConfig>;
}

/** What other writers of the config have done around our own writes. */
export interface ConcurrentWrites {
  /** The configs that this was found out for. */
  readonly versions: ConfigVersions;
  /** A change that is in flight: a write now would make a try permanent, or erase a staged change. */
  readonly pending?: string;
  /** A config that a write of ours replaced. Planning from it merges it back. */
  readonly lost?: { readonly text: string; readonly config?: MachineConfig; readonly settings: Settings };
  /** About changes that cannot be put back. */
  readonly warnings: readonly string[];
}

export interface Inputs {
  readonly node: ObservedNode;
  /** Undefined until the first search of the sources has ended. */
  readonly metadata?: AcceptedMetadata;
  /** The Talos config that the user data holds inside a `#cloud-config`, if it has been looked for. */
  readonly buriedConfig?: Result<MachineConfig | undefined>;
  readonly pushed?: PushedMetadata;
  /** The Talos config in the user data that came with `pushed`. */
  readonly pushedConfig?: Result<MachineConfig | undefined>;
  readonly concurrentWrites?: ConcurrentWrites;
  readonly identity: { readonly uuid?: string; readonly isVm: boolean };
  /** For `plan` without a list of NICs: the Snapshot's links are made up from the metadata. */
  readonly areLinksGuessed?: boolean;
  /** The last decision's. It stands while a write is on its way. */
  readonly outcome: ConfigureOutcome;
  readonly sha256: (text: string) => string;
}

/** Actions of one type run one at a time, and never wait for those of another type. */
export type Action = {
  /** Tells a repeat of the last attempt from a new one. */
  readonly id: string;
  /** What the node loses by it. */
  readonly loses: readonly Item[];
} & (
  | { readonly type: "review"; readonly state: ConfigState }
  | {
      readonly type: "config";
      readonly purpose: "change" | "repair" | "merge" | "recover";
      readonly text: string;
      readonly hash: string;
      /** The write is dropped if the config is no longer this. */
      readonly over: ConfigState;
    }
  /** META's network key, and the record. Without a value the key is deleted. */
  | { readonly type: "network" | "record"; readonly key: MetaKey; readonly value?: string; readonly hash: string }
  | { readonly type: "kernel"; readonly add: readonly KernelItem[]; readonly remove: readonly KernelItem[] }
);

export interface Removal {
  readonly item: string;
  readonly reason: string;
}

/** An action that has passed the check on removals. */
export type CheckedAction = Action & { readonly removals: readonly Removal[] };

export interface Decision {
  readonly memory: Memory;
  readonly actions: readonly CheckedAction[];
  readonly outcome: ConfigureOutcome;
  readonly sources: SourcePolicy;
  /** When to decide again, if nothing else changes. */
  readonly retryAt?: number;
  /** What the actions follow from, for the `plan` command to show. */
  readonly plan?: Result<NodePlan>;
  readonly configPlan?: Result<ConfigPlan>;
}

export interface Verdict {
  readonly state: State;
  readonly cause: string;
  /** The node is still on its way through this boot's first pass. */
  readonly unsettled?: boolean;
}

export function waiting(cause: string): Verdict {
  return { state: "waiting", cause, unsettled: true };
}

/** What one holder's part of the decision comes to. */
export interface Step {
  readonly action?: Action;
  /** Why the holder cannot do its part. */
  readonly obstacle?: string;
  readonly warnings?: readonly string[];
  readonly retryAt?: number;
}

/** What one decision goes by. */
export interface Facts {
  readonly inputs: Inputs;
  readonly snapshot: Snapshot;
  /** The metadata that counts. */
  readonly metadata?: AcceptedMetadata;
  /** Undefined while the running config has yet to be checked for them. */
  readonly concurrentWrites?: ConcurrentWrites;
  readonly settings: Settings;
  readonly slot: RecordSlot;
  readonly memory: Memory;
  readonly now: number;
}

/** What a holder's step is given. */
export interface StepInput extends Facts {
  readonly plan: NodePlan;
}
