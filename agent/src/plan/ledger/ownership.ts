import { accept, type Result, refuse } from "../../model/result.ts";
import { isRecord } from "../../model/same.ts";
import { CONFIG_SOURCE, type MachineConfig } from "../config/config-text.ts";
import { documentOfKind, isServiceConfig, MAIN, type Value, valueAt } from "../config/config-values.ts";
import { Draft } from "./edits.ts";
import { LEDGER_NAME, type Ledger, readLedger } from "./ledger.ts";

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
  /** Every edit of the ledger was still as we made it. */
  readonly intact: boolean;
  /** The user's documents, each in its place in the config. */
  readonly user: readonly Value[];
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
  const intact = draft.undo(ledger.value?.edits ?? []);
  return accept({ ledger: ledger.value, intact, user: draft.documents });
}
