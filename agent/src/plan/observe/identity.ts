import type { Settings } from "../../model/settings.ts";
import { NOTHING_WANTED } from "../../model/wanted.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { ledgerRecordOf, recordIn } from "../ledger/ledger.ts";
import type { Machine } from "../machine.ts";
import { isOfAnotherMachine } from "../record/clone.ts";
import type { NodeRecord } from "../record/record.ts";
import { readMetaNetwork } from "../render/meta-network.ts";
import { AIMS } from "../roles.ts";

// Which machine this is. The record in META is the one authority, as it stays with the disk while configs get pasted.

/** The places that may have a copy of the record. */
export interface RecordCopies {
  /** As of the last decision in this boot. */
  readonly remembered?: NodeRecord;
  /** In META. */
  readonly stored?: NodeRecord;
  readonly ledger?: Ledger;
  /** The value of META's network key. */
  readonly metaNetwork?: string;
}

/** Where this boot's first config came from. Undefined until Talos has shown that. */
export type ConfigOrigin = "state" | "outside" | undefined;

/** The one record. The ledger's copy counts only when META has none. */
export function chooseRecord(copies: RecordCopies, machine: Machine): NodeRecord | undefined {
  const { remembered, stored, ledger, metaNetwork } = copies;
  const inMeta = remembered ?? stored;
  // A record that was made before the config loaded knows less than that config's ledger.
  if (ledger && (inMeta === undefined || inMeta.standing === "unconfirmed")) return recordIn(ledger);
  // Power may have failed between the first write of this machine's network to the config and that to the record.
  const isOwn = ledger?.uuid !== undefined && ledger.uuid === inMeta?.uuid;
  if (isOwn && ledger.source && inMeta && inMeta.source === undefined) return { ...inMeta, ...ledgerRecordOf(ledger) };
  // With no record at all, our value of META's network key still says what the node was given.
  const wanted = inMeta ? undefined : readMetaNetwork(metaNetwork, machine.links);
  return inMeta ?? (wanted && { nics: [], wanted });
}

export interface Identity {
  /** What is on record for this machine. It is empty for one that has nothing on record. */
  readonly record: NodeRecord;
  /** What came with the disk from the machine that this one is a clone of. */
  readonly parent?: NodeRecord;
  /** The node's first config forbids what was set up before it. */
  readonly isOverruled: boolean;
}

export interface Circumstances {
  readonly machine: Machine;
  readonly settings: Settings;
  readonly hasConfig: boolean;
  readonly origin: ConfigOrigin;
  /** The name in the metadata that counts. */
  readonly offeredName?: string;
}

const NO_RECORD: NodeRecord = { nics: [], wanted: NOTHING_WANTED, standing: "unconfirmed" };

export function identify(found: NodeRecord | undefined, given: Circumstances): Identity {
  const { machine, settings, hasConfig, origin, offeredName } = given;
  const isOverruled = hasConfig && found?.isProvisional === true && forbids(settings, found);
  if (found && isOfAnotherMachine(found, machine, offeredName))
    return { record: { ...NO_RECORD, standing: "new" }, parent: found, isOverruled };
  const record = withStanding(found ?? NO_RECORD, origin);
  const { standing, member, hasRunPods } = record;
  return { record: isOverruled ? { ...NO_RECORD, standing, member, hasRunPods } : record, isOverruled };
}

/** Settles the standing of a record by where the boot's config came from. */
function withStanding(record: NodeRecord, origin: ConfigOrigin): NodeRecord {
  const { standing, member } = record;
  if (standing === "new" || standing === "member") return record;
  const hasRunPods = record.hasRunPods ?? (standing === undefined || undefined);
  if (origin === "outside") return { ...record, standing: "new", hasRunPods };
  if (origin === undefined && standing === "unconfirmed") return record;
  // An earlier release kept no membership, and neither does a ledger. Only their pins say what the node IPs are.
  const isAdopted = standing === "unconfirmed" || undefined;
  return {
    ...record,
    standing: "member",
    member: member ?? { nodeIps: record.pins ?? [], isAdopted },
    hasRunPods: true,
  };
}

/** A member that boots with no config in STATE has been reset. Its network and name stand. */
export function afterReset(record: NodeRecord): NodeRecord {
  return {
    ...record,
    standing: "new",
    member: undefined,
    offeredName: undefined,
    outranking: undefined,
    addedClients: undefined,
    keepsPin: undefined,
    mode: undefined,
  };
}

function forbids({ mode, sources }: Settings, { source }: NodeRecord): boolean {
  return AIMS[mode].isDryRun || (source !== undefined && sources !== undefined && !sources.includes(source));
}

/**
 * Uses the recorded mode if `MODE` is invalid. A released member uses it too until its config has loaded, as the
 * default `apply` would undo the release.
 */
export function withModeInForce(settings: Settings, record: NodeRecord | undefined, awaitsConfig: boolean): Settings {
  const isUnknown = settings.isModeInvalid || (awaitsConfig && settings.mode === "apply" && record?.mode === "release");
  return isUnknown && record?.mode ? { ...settings, mode: record.mode } : settings;
}
