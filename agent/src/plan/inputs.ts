import type { NodeState } from "../model/node-state.ts";
import type { ConfigureOutcome } from "../model/outcome.ts";
import type { Result } from "../model/result.ts";
import type { Settings } from "../model/settings.ts";
import type { ConfigVersions } from "../model/snapshot.ts";
import type { DigestsByKind, Provenance } from "../model/trust.ts";
import type { MachineConfig } from "./config/config-text.ts";
import type { AcceptedMetadata, PushedMetadata } from "./observe/source-policy.ts";

export interface ObservedNode extends NodeState {
  /** The running config, parsed. */
  readonly config?: Result<MachineConfig>;
}

/** What other writers of the config have done around our own writes. */
export interface ConcurrentWrites {
  /** The versions of the config that were checked. */
  readonly versions: ConfigVersions;
  /** A change that is in flight: a write now would make a try permanent, or erase a staged change. */
  readonly pending?: string;
  /** The change in flight is a staged one, and no try. */
  readonly isStaged?: boolean;
  /** A staged config that a write of ours erased, and that has to be staged again. */
  readonly erased?: { readonly text: string };
  /** A config that a write of ours replaced. Planning from it merges it back. */
  readonly lost?: { readonly text: string; readonly config?: MachineConfig; readonly settings: Settings };
  /** Talos's history shows that the boot's first config was never saved, so it came from STATE. */
  readonly beganUnsaved?: boolean;
  /** About changes that cannot be put back. */
  readonly warnings: readonly string[];
}

/** A machine config that a source of metadata holds. */
export interface OfferedConfig {
  readonly origin: string;
  readonly provenance: Provenance;
  /** It is inside `#cloud-config` user data, where Talos does not find it. */
  readonly isWrapped: boolean;
  /** Talos documents follow that `#cloud-config` one, and are not taken. */
  readonly dropsDocuments?: boolean;
  /** With the settings that will be in force under it. */
  readonly read: Result<{ readonly config: MachineConfig; readonly settings: Settings }>;
}

/** All that a decision may read, beside its memory and the time. */
export interface Inputs {
  readonly node: ObservedNode;
  /** Undefined until the first search of the sources has ended. */
  readonly metadata?: AcceptedMetadata;
  readonly pushed?: PushedMetadata;
  /** In maintenance mode, the machine configs in the metadata: a pushed source's, and then the others' in order. */
  readonly offeredConfigs?: readonly OfferedConfig[];
  /** What the sources that pods can write held when the last pod had stopped. */
  readonly atShutdown?: DigestsByKind;
  /** From then on: the settings of the saved config, which the next boot will have. */
  readonly savedSettings?: Settings;
  readonly concurrentWrites?: ConcurrentWrites;
  readonly identity: { readonly uuid?: string };
  /** For `plan` without a list of NICs: the Snapshot's links are made up from the metadata. */
  readonly areLinksGuessed?: boolean;
  /** For `plan` on files: the Snapshot has no addresses and no leases, whatever the node has. */
  readonly isOffline?: boolean;
  /** The last decision's. It stands while a write is on its way. */
  readonly outcome: ConfigureOutcome;
  readonly sha256: (text: string) => string;
}
