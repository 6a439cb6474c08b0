import { accept, type Result, refuse } from "../../model/result.ts";
import { isRecord } from "../../model/same.ts";
import { CONFIG_SOURCE, type MachineConfig } from "../config/config-text.ts";
import { documentOfKind, isServiceConfig, listAt, MAIN, type Value, valueAt } from "../config/config-values.ts";
import { Draft, type Edit } from "./edits.ts";
import { LEDGER_NAME, type Ledger, readLedger } from "./ledger.ts";
import { isEditOf } from "./shared-entry.ts";

/** The collections that the agent adds to. Talos has checked a node's own config, but not a file given to `plan`. */
const SHAPES = {
  map: [
    "machine",
    "machine.network",
    "machine.nodeLabels",
    "machine.kubelet",
    "machine.kubelet.nodeIP",
    "cluster.etcd",
  ],
  list: ["machine.network.interfaces", "machine.network.nameservers", "machine.network.searchDomains"],
};

/** A config taken apart into the user's share and ours. */
export interface Ownership {
  readonly ledger?: Ledger;
  /** The ledger's edits that are still in the config. */
  readonly present: readonly Edit[];
  /** Our entries that the user has edited. */
  readonly takenOver: readonly Edit[];
  /** The user's documents, each in its place in the config. */
  readonly user: readonly Value[];
}

/** For a node that has no whole config, or one that we must not write: whatever it holds counts as the user's. */
export function allUsers(config: MachineConfig | undefined): Ownership {
  return { present: [], takenOver: [], user: config?.documents ?? [] };
}

export function hasMainDocument(config: MachineConfig): boolean {
  return documentOfKind(config.documents, MAIN) !== undefined;
}

export function readOwnership(config: MachineConfig): Result<Ownership> {
  const main = documentOfKind(config.documents, MAIN);
  if (main === undefined) return refuse({ source: CONFIG_SOURCE, reason: "it has no v1alpha1 document" });
  for (const [shape, fields] of Object.entries(SHAPES)) {
    const fits = (value: Value) =>
      value === undefined || value === null || (shape === "map" ? isRecord(value) : Array.isArray(value));
    const field = fields.find((path) => !fits(valueAt(main, ...path.split("."))));
    if (field !== undefined) return refuse({ source: CONFIG_SOURCE, field, reason: `must be a ${shape}` });
  }
  const ledger = readLedger(config.documents);
  if (!ledger.ok) return ledger;
  const draft = new Draft(config.documents.map((found) => (isServiceConfig(found, LEDGER_NAME) ? undefined : found)));
  const edits = [...(ledger.value?.edits ?? []), ...(ledger.value?.takenOver ?? [])];
  const present = draft.undo(edits);
  const isEdited = (edit: Edit) =>
    edit.op === "append" && listAt(draft.get(edit.path)).some((entry) => isEditOf(edit.value, entry));
  const takenOver = edits.filter((edit) => !present.includes(edit) && isEdited(edit));
  return accept({ ledger: ledger.value, present, takenOver, user: draft.documents });
}
