import type { KernelItem } from "../model/kernel-network.ts";
import type { ConfigVersions } from "../model/snapshot.ts";
import type { Trust } from "../model/trust.ts";
import type { Action } from "./actions.ts";
import type { SteadyFlag } from "./pacing.ts";
import type { NodeRecord } from "./record/record.ts";

/**
 * What one decision leaves to the next. It outlives a restart of the agent but not a reboot, and holds no machine
 * config and no user data. Times are the monotonic clock's.
 */
export interface Memory {
  readonly startedAt: number;
  /** An earlier run of the agent in this boot may have failed to save its memory under /run. */
  readonly hasGaps?: boolean;

  // What `observe` has seen in this boot, which a later Snapshot may no longer show.
  /** Where the boot's first config came from. Undefined until Talos has shown that. */
  readonly configOrigin?: "state" | "outside";
  /** While that is open: when the config was first seen to be active, and to be saved too. */
  readonly firstConfig?: { readonly activeAt: number; readonly savedAt?: number };
  /** The kubelet or etcd has run, so pods may have too. */
  readonly hasJoined?: boolean;
  /** When that was first seen. */
  readonly joinedAt?: number;
  /** The kubelet or etcd had already run when the agent first reached Talos in this boot. */
  readonly isLate?: boolean;
  /** The record as of the last decision. META follows it a moment later. */
  readonly record?: NodeRecord;
  /** META had loaded when that record was remembered. */
  readonly hasReadMeta?: boolean;
  /** On a clone, the record that came with the disk. */
  readonly parent?: NodeRecord;
  /** What the sources have to prove in this boot. `host-only` stands until META has loaded. */
  readonly trust?: Trust | "any" | "host-only";
  /** The machine became a member in this boot. */
  readonly isNewMember?: boolean;
  /** The last boot ended before a change that the agent had overwritten was back. */
  readonly hadLostChange?: boolean;
  /** The config has had our ledger, so one without it has lost our entries. */
  readonly hadLedger?: boolean;
  readonly configSeen?: { readonly versions: ConfigVersions; readonly at: number };
  /** Since when Talos's choice of node IPs stands, with the config, addresses and leases that it follows from. */
  readonly choiceSeen?: { readonly grounds: string; readonly at: number };
  /** All that is wanted was in force before the kubelet ran, and `lostAt` is when some of it went. */
  readonly wholeBeforeJoin?: { readonly lostAt?: number };
  /** How many NICs the machine has, and since when. */
  readonly nicsSeen?: { readonly count: number; readonly at: number };
  /** Since when the node has had neither a config nor an address. */
  readonly unreachableSince?: number;
  /** Since when a member has had another name than the one that it joined with. */
  readonly misnamedSince?: number;
  /** We began to hold the network before there was a config, and no config has allowed that since. */
  readonly isAheadOfConfig?: boolean;
  readonly holdsVip?: SteadyFlag;

  // The holders' own state.
  /** The first config came from the user data, by our write. */
  readonly isRecovered?: boolean;
  /** That user data had later documents, which were left out. */
  readonly hasDroppedDocuments?: boolean;
  /** What we have put into the kernel by netlink. */
  readonly kernel?: readonly KernelEntry[];

  /** The config has held the links that are on record. */
  readonly wasWritten?: boolean;

  // The state of pacing and retries.
  /** Times of recent writes of the config. */
  readonly repairs?: readonly number[];
  readonly changes?: readonly number[];
  readonly attempts?: Readonly<Partial<Record<Action["type"], Attempt>>>;
  readonly refused?: readonly RefusedValue[];

  /** For the status: since when the kernel has differed from the plan. */
  readonly missingSince?: number;
}

export interface KernelEntry {
  readonly item: KernelItem;
  /** `asked`: noted before the request, in case the agent dies over it. `found`: someone else had put it there. */
  readonly state: "asked" | "added" | "found";
}

/** The last action of one type. */
export interface Attempt {
  readonly id: string;
  readonly repeats: number;
  readonly notBefore: number;
  readonly failure?: string;
}

/** A config or a META value that Talos has refused, so that it is not sent over and over. */
export interface RefusedValue {
  readonly hash: string;
  readonly cause: string;
  readonly until: number;
  /** How often it had been refused just before. */
  readonly repeats?: number;
}
