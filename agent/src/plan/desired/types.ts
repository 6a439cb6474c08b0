import type { Ip } from "../../model/address.ts";
import type { Intent, MatchedIntent } from "../../model/intent.ts";
import type { Notice } from "../../model/notices.ts";
import type { Refusal } from "../../model/result.ts";
import type { Settings } from "../../model/settings.ts";
import type { Provenance } from "../../model/trust.ts";
import type { Wanted } from "../../model/wanted.ts";
import type { MachineConfig } from "../config/config-text.ts";
import type { ReasonFor } from "../items.ts";
import type { Ownership } from "../ledger/ownership.ts";
import type { GivenByOthers, Lease, LiveNetwork, Machine } from "../machine.ts";
import type { PlannedLinks } from "../network/plan-links.ts";
import type { Identity } from "../observe/identity.ts";
import type { NodeRecord } from "../record/record.ts";
import type { Aim } from "../roles.ts";

export interface PlanInput {
  /** Undefined, or partial, while the node has no config yet. */
  readonly config?: MachineConfig;
  readonly machine: Machine;
  readonly settings: Settings;
  readonly aim: Aim;
  readonly identity: Identity;
  /** The valid metadata that counts. Where it says nothing, what is on record stays in force. */
  readonly intent?: Intent;
  readonly provenance?: Provenance;
  /** For the record: the digest of the metadata that a pushed source outranks. */
  readonly outranked?: string;
  /** The boot's first search of the sources has not ended. */
  readonly isSearching?: boolean;
  /** The boot took its config from outside STATE, so the disk has no earlier Talos that would have to load it. */
  readonly isFirstConfig?: boolean;
  /** The kubelet or etcd has run in this boot. */
  readonly hasJoined: boolean;
  /** A member has had another name for a while, and the config sets none. */
  readonly hasLostName?: boolean;
  /** The name that we hold in META for a member. Power may have failed before the record had it too. */
  readonly nameInMeta?: string;
  readonly leases: readonly Lease[];
  /** A pinned lease may be on its way. */
  readonly awaitsLease?: boolean;
  /** For an adopted node: what it has from DHCP, its platform or the kernel line. */
  readonly beforeAdoption?: GivenByOthers;
  readonly live: LiveNetwork;
}

/** What the node should have from us, before any holder renders it. */
export interface NodePlan {
  /** Undefined unless the node has a whole config. */
  readonly config?: MachineConfig;
  /** The machine, with its recorded NICs that are absent now. */
  readonly machine: Machine;
  readonly ownership: Ownership;
  /** The metadata, tied to the NICs. Undefined if there is none, or if it does not fit: see `mismatch`. */
  readonly intent?: MatchedIntent;
  readonly mismatch?: Refusal;
  /** What is to be on record for this machine. */
  readonly record: NodeRecord;
  /** The config's ledger came from another machine. */
  readonly hasForeignLedger: boolean;
  readonly planned: PlannedLinks;
  /** The wanted network and name, less what the user's config sets. */
  readonly ours: Wanted;
  /** The same for the holders that cannot pin the node IP: without the addresses and leases that could take its place. */
  readonly unpinned: Wanted;
  /** The links whose DHCP clients skip the host name, as it would outrank ours in META. */
  readonly nameless: readonly string[];
  readonly pins: readonly Ip[];
  /** What cannot be given to the node. */
  readonly leftOut: readonly string[];
  readonly reasonFor: ReasonFor;
  readonly warnings: readonly Notice[];
}
