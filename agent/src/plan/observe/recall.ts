import { keepIfSame } from "../../model/same.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import type { Machine } from "../machine.ts";
import type { Memory } from "../memory.ts";
import type { NodeRecord } from "../record/record.ts";
import { isOurMetaNetwork } from "../render/meta-network.ts";
import type { RecordCopies } from "./identity.ts";
import { afterReset, chooseRecord } from "./identity.ts";
import { trustIn } from "./metadata.ts";

export interface Recalled {
  /** The one record, which may yet turn out to be another machine's. */
  readonly found?: NodeRecord;
  /** The memory, with the notes that the last boot left on the record. */
  readonly boot: Memory;
}

/** Finds the record, ends its membership after a reset, and takes off it what the last boot left for this one. */
export function recall(
  copies: Pick<RecordCopies, "stored" | "ledger">,
  snapshot: Snapshot,
  machine: Machine,
  memory: Memory,
): Recalled {
  // What was remembered before META loaded must not hide the record or the network that is stored there.
  const metaNetwork = snapshot.meta?.network;
  const isStored = copies.stored !== undefined || isOurMetaNetwork(metaNetwork);
  const remembered = memory.hasReadMeta || !isStored ? memory.record : undefined;
  const chosen = chooseRecord({ ...copies, remembered, metaNetwork }, machine);
  const fresh = chosen === remembered ? undefined : chosen;
  const record = fresh ? { ...fresh, shutdown: undefined, hasLostChange: undefined } : chosen;
  const isReset = showsReset(memory) && record?.standing === "member" && !memory.isNewMember;
  return {
    found: isReset ? afterReset(record) : record,
    boot: {
      ...memory,
      parent: remembered && memory.parent,
      trust: keepIfSame(memory.trust, trustFor(fresh, snapshot, memory)),
      hadLostChange: memory.hadLostChange || fresh?.hasLostChange,
    },
  };
}

/**
 * Which sources count in this boot. That is decided once, from `fresh`: the record as it has just been read from META
 * or the ledger.
 */
function trustFor(fresh: NodeRecord | undefined, { config, meta }: Snapshot, memory: Memory): Memory["trust"] {
  if (memory.trust === "any" || showsReset(memory) || fresh?.standing === "new") return "any";
  if (fresh !== undefined && fresh.standing !== "unconfirmed") {
    // If pods ran before our first search, a change since the shutdown may be theirs.
    return trustIn(memory.isLate ? { ...fresh, shutdown: undefined } : fresh);
  }
  if (typeof memory.trust === "object" || config.active === undefined) return memory.trust;
  // With a config and no record the node is adopted, unless META has yet to load.
  return meta === undefined && memory.configOrigin !== "outside" ? "host-only" : "any";
}

/** On a running node, a staged apply can make a config from STATE look like one from outside. */
function showsReset({ configOrigin, isLate }: Memory): boolean {
  return configOrigin === "outside" && !isLate;
}
