import { isDeepStrictEqual } from "node:util";
import { stringify } from "yaml";
import { type Doc, documentsOf } from "./machine-config.ts";

// `talosctl patch` with a strategic merge patch. test/e2e/talosctl.test.ts holds it to the real one.

export { documentsOf };

const REPLACED_LISTS = ["podSubnets", "serviceSubnets"];

/** Merges YAML text, or documents, into a config. Like talosctl, it encodes the config anew and drops its comments. */
export function patchConfig(text: string, ...patches: (string | Doc)[]): string {
  let documents = documentsOf(text);
  for (const patch of patches.flatMap((patch) =>
    typeof patch === "string" ? documentsOf(patch) : [structuredClone(patch)],
  )) {
    const old = documents.find(({ kind, name }) => kind === patch.kind && name === patch.name);
    if (isDeletion(patch)) documents = documents.filter((document) => document !== old);
    else if (old) documents[documents.indexOf(old)] = merge(old, patch);
    else documents.push(patch);
  }
  for (const entry of documents.flatMap(({ machine }) => machine?.network?.interfaces ?? [])) addEmptyFields(entry);
  return encodeDocuments(documents);
}

/** talosctl writes these fields even when they are empty. */
function addEmptyFields(entry: Doc): void {
  const fill = (value: Doc | undefined, empty: Doc) => value && Object.assign(value, { ...empty, ...value });
  fill(entry.bond, { interfaces: [], mode: "" });
  fill(entry.bridge, { interfaces: [] });
  for (const vlan of entry.vlans ?? []) fill(vlan, { routes: [] });
  for (const { routes = [], dhcpOptions } of [entry, ...(entry.vlans ?? [])]) {
    fill(dhcpOptions, { routeMetric: 0 });
    for (const route of routes) fill(route, { network: "", gateway: "" });
  }
}

export function encodeDocuments(documents: Doc[]): string {
  const options = { indent: 4, lineWidth: 0, compat: "yaml-1.1", aliasDuplicateObjects: false };
  return documents.map((document) => stringify(document, options)).join("---\n");
}

function isDeletion(value: Doc | undefined): boolean {
  return value?.$patch === "delete";
}

function merge(old: Doc, patch: Doc): Doc {
  const merged = { ...old };
  for (const [key, value] of Object.entries(patch)) {
    if (isDeletion(value)) delete merged[key];
    else if (Array.isArray(value)) merged[key] = REPLACED_LISTS.includes(key) ? value : mergeList(key, old[key], value);
    else if (typeof value === "object" && value !== null) merged[key] = merge(old[key] ?? {}, value);
    else if (value || value === false || old[key] === undefined) merged[key] = value;
  }
  return merged;
}

function mergeList(key: string, old: Doc[] | undefined, items: Doc[]): Doc[] {
  const merged = [...(old ?? [])];
  for (const item of items) {
    const { $patch, ...selector } = item;
    const isChosen = (other: Doc) => Object.keys(selector).every((name) => isDeepStrictEqual(other[name], item[name]));
    const index = merged.findIndex((other) => ($patch ? isChosen(other) : isSameItem(key, other, item)));
    if (index < 0 && $patch) throw new Error(`failed to delete from ${key}: lookup failed`);
    if (index < 0) merged.push(item);
    else if ($patch) merged.splice(index, 1);
    else merged[index] = merge(merged[index] ?? {}, item);
  }
  return merged;
}

function isSameItem(key: string, old: Doc, item: Doc): boolean {
  if (key === "vlans") return old.vlanId === item.vlanId;
  if (key !== "interfaces" || typeof item !== "object") return false;
  if (item.interface) return old.interface === item.interface;
  // Talos compares `physical` by its address in memory, so no two selectors that have it are equal.
  return item.deviceSelector?.physical === undefined && isDeepStrictEqual(old.deviceSelector, item.deviceSelector);
}
