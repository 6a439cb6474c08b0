import type { Cidr } from "../../model/address.ts";
import { accept, type Result, refuse } from "../../model/result.ts";
import { isRecord } from "../../model/same.ts";
import { CONFIG_SOURCE, type MachineConfig } from "../config/config-text.ts";
import { documentOfKind, isServiceConfig, listAt, MAIN, textAt, type Value, valueAt } from "../config/config-values.ts";
import { configuredHostname } from "../render/names.ts";
import { Draft } from "./draft.ts";
import type { Edit } from "./edits.ts";
import { LEDGER_NAME, type Ledger, ledgerIn } from "./ledger.ts";
import type { ListName, SharedList, SharedLists } from "./lists.ts";
import { elementText, listEditOf } from "./lists.ts";
import { additionsTo, isAsWritten, isEditOf, isForSameLink, survivingPart } from "./shared-entry.ts";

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

/** A config taken apart into the user's part and ours. */
export interface Ownership {
  readonly ledger?: Ledger;
  /** The ledger's edits that are still in the config. */
  readonly present: readonly Edit[];
  /** What the user has edited or deleted of ours, with the ledger in place. It stays so until they undo that. */
  readonly takenOver: readonly Edit[];
  /** Those of `takenOver` that are interface entries, and are gone. */
  readonly deletedEntries: readonly Edit[];
  readonly deletedAddresses?: readonly Cidr[];
  readonly hasDeletedName?: boolean;
  readonly lists: SharedLists;
  /** Every edit of the ledger is still in the config, or taken over. */
  readonly isIntact: boolean;
  /** The user's documents, each in its place in the config. */
  readonly user: readonly Value[];
}

/** For a node that has no whole config, or one that we must not write: whatever it holds counts as the user's. */
export function allUsers(config: MachineConfig | undefined): Ownership {
  return { present: [], takenOver: [], deletedEntries: [], lists: {}, isIntact: false, user: config?.documents ?? [] };
}

export function hasMainDocument(config: MachineConfig): boolean {
  return documentOfKind(config.documents, MAIN) !== undefined;
}

/**
 * Another machine's ledger marks entries to replace. What its user did to them says nothing about this machine.
 * `wanted` has the addresses that the node should have.
 */
export function readOwnership(
  config: MachineConfig,
  isForeign: boolean,
  wanted: ReadonlySet<string>,
): Result<Ownership> {
  const main = documentOfKind(config.documents, MAIN);
  if (main === undefined) return refuse({ source: CONFIG_SOURCE, reason: "it has no v1alpha1 document" });
  for (const [shape, fields] of Object.entries(SHAPES)) {
    const fits = (value: Value) =>
      value === undefined || value === null || (shape === "map" ? isRecord(value) : Array.isArray(value));
    const field = fields.find((path) => !fits(valueAt(main, ...path.split("."))));
    if (field !== undefined) return refuse({ source: CONFIG_SOURCE, field, reason: `must be a ${shape}` });
  }
  const ledger = ledgerIn(config, undefined);
  if (!ledger.ok) return ledger;
  const draft = new Draft(config.documents.map((found) => (isServiceConfig(found, LEDGER_NAME) ? undefined : found)));
  const { edits = [], takenOver: earlier = [] } = ledger.value ?? {};
  const written = [...edits, ...earlier];
  const current = written.map((edit) => reclaimed(edit, draft, wanted));
  const left = new Set(current.flatMap(addressesIn));
  const deleted = [
    ...(ledger.value?.deletedAddresses ?? []),
    ...written.flatMap(addressesIn).filter((found) => !left.has(found)),
  ];
  const deletedAddresses = isForeign ? [] : deleted.filter((address) => wanted.has(address));
  const { parts, lists } = splitLists(current, draft);
  const present = draft.undo(parts);
  const isPresent = new Set(present);
  const gone = isForeign ? [] : parts.filter((edit) => !isPresent.has(edit));
  const entries = (edit: Edit) => (edit.op === "append" ? listAt(draft.get(edit.path)) : undefined);
  const isEdited = (edit: Edit) => "value" in edit && entries(edit)?.some((entry) => isEditOf(edit.value, entry));
  const isDeleted = (edit: Edit) =>
    "value" in edit && entries(edit)?.every((entry) => !isForSameLink(entry, edit.value));
  // A name or a list that the user has replaced is not deleted: ours returns when theirs goes.
  const isDeletedName = (edit: Edit) => edit.op === "set" && "hostname" in edit.value && !configuredHostname(draft);
  const isDeletedPart = (edit: Edit) => lists[listEditOf(edit)?.name as ListName] !== undefined;
  const takenOver = gone.filter((edit) => [isEdited, isDeleted, isDeletedName, isDeletedPart].some((is) => is(edit)));
  return accept({
    ledger: ledger.value,
    present,
    takenOver,
    deletedEntries: gone.filter(isDeleted),
    deletedAddresses: deletedAddresses.length > 0 ? deletedAddresses : undefined,
    hasDeletedName: gone.some(isDeletedName),
    lists: gone.length > 0 ? lists : withoutDeletions(lists),
    isIntact:
      ledger.value !== undefined &&
      parts.every((edit) => isPresent.has(edit) || takenOver.includes(edit) || earlier.includes(edit)),
    user: draft.documents,
  });
}

/**
 * An entry that the user has edited is theirs, until an address of ours that is still in it is no longer wanted. Then
 * what they left of ours is ours again, so that it can follow the metadata.
 */
function reclaimed(edit: Edit, config: Draft, wanted: ReadonlySet<string>): Edit {
  const hasUnwanted = (entry: Value) => listAt(entry, "addresses").some((address) => !wanted.has(textAt(address)));
  if (edit.op !== "append" || !hasUnwanted(edit.value)) return edit;
  const entry = listAt(config.get(edit.path)).find((found) => isEditOf(edit.value, found));
  const value = entry === undefined || additionsTo(edit.value, entry) ? undefined : survivingPart(edit.value, entry);
  return hasUnwanted(value) ? { ...edit, value } : edit;
}

function addressesIn(edit: Edit): string[] {
  return edit.op === "append" ? listAt(edit.value, "addresses").map((address) => textAt(address)) : [];
}

/** Splits each edit of a list into the elements that are still there and those that are not. */
function splitLists(edits: readonly Edit[], config: Draft): { readonly parts: Edit[]; readonly lists: SharedLists } {
  const lists: Partial<Record<ListName, SharedList>> = {};
  const parts = edits.flatMap((edit): Edit[] => {
    const list = listEditOf(edit);
    if (list === undefined || edit.op !== "set") return [edit];
    const current = listAt(config.get(edit.path), list.key);
    const placeOf = (ours: Value) => current.findIndex((element) => isAsWritten(element, ours));
    const kept = list.elements.filter((element) => placeOf(element) >= 0);
    const gone = list.elements.filter((element) => placeOf(element) < 0);
    const known = lists[list.name];
    const position =
      kept.length > 0 ? Math.min(...kept.map(placeOf), known?.position ?? current.length) : known?.position;
    // With none of ours left, a list that has elements is the user's own.
    if (position !== undefined || current.length === 0)
      lists[list.name] = { position, deleted: [...(known?.deleted ?? []), ...gone.map(elementText)] };
    if (kept.length === 0 || gone.length === 0) return [edit];
    return [kept, gone].map((elements) => ({ ...edit, value: { [list.key]: elements } }));
  });
  return { parts, lists };
}

function withoutDeletions(lists: SharedLists): SharedLists {
  return Object.fromEntries(Object.entries(lists).map(([name, { position }]) => [name, { position, deleted: [] }]));
}
