import type { Settings } from "../../model/settings.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import type { MachineConfig } from "../config/config-text.ts";
import type { ConcurrentWrites, Inputs } from "../inputs.ts";
import type { Machine } from "../machine.ts";
import type { Memory } from "../memory.ts";
import type { RecordSlot } from "../record/meta-record.ts";
import type { Aim, Phase } from "../roles.ts";
import type { Identity } from "./identity.ts";
import type { AcceptedMetadata } from "./source-policy.ts";

/** What one decision goes by. */
export interface Facts {
  readonly inputs: Inputs;
  readonly snapshot: Snapshot;
  readonly machine: Machine;
  /** The config to plan from: the running one, or one that a write of ours has replaced. It may be partial. */
  readonly config?: MachineConfig;
  /** That config is a whole one. */
  readonly hasConfig: boolean;
  readonly settings: Settings;
  readonly aim: Aim;
  readonly phase: Phase;
  /** Which machine this is, and its record. */
  readonly identity: Identity;
  /** The metadata that counts. Undefined until the search has ended. */
  readonly metadata?: AcceptedMetadata;
  /** What was found does not count yet, as the member's config or its node IP is still unknown. */
  readonly isWithheld?: boolean;
  /** The search has not ended, or a source could not be read and is being tried again. */
  readonly isSearching: boolean;
  /** For the record: the digest of the metadata that a pushed source outranks. */
  readonly outranked?: string;
  /** Talos has yet to show what kind of node this is, so a first write has to wait. */
  readonly isSettling: boolean;
  /** A NIC, the config or an address has only just changed, so a lease may be on its way. */
  readonly awaitsLease: boolean;
  /** A member has had another name for a while, and the config sets none. */
  readonly hasLostName: boolean;
  /** Undefined while the running config has yet to be checked for them. */
  readonly concurrentWrites?: ConcurrentWrites;
  readonly slot: RecordSlot;
  readonly memory: Memory;
  readonly now: number;
  /** When these facts may change with no event. */
  readonly changesAt: readonly (number | undefined)[];
}
