import { isRecord, same } from "../../model/same.ts";

// Reading a machine config's plain values, whose shape only Talos guarantees.

/** One YAML document's value. Treated as immutable: an edit copies the path that it changes. */
export type Value = unknown;

/**
 * Stands for a long field, such as `cluster.inlineManifests`, in the map that holds it. The functions of this file read
 * it when they reach it, so a field that nobody asks for costs nothing. Two with the same fields have the same value.
 */
export class Unread {
  readonly text: string;
  /** The values of the aliases in the text. */
  readonly aliased: readonly Value[];
  #read: (() => Value) | undefined;
  #value: Value;

  constructor(text: string, aliased: readonly Value[], read: () => Value) {
    this.text = text;
    this.aliased = aliased;
    this.#read = read;
  }

  get isRead(): boolean {
    return this.#read === undefined;
  }

  /** The value. Under this name, the JSON and YAML writers find it too. */
  toJSON(): Value {
    if (this.#read) this.#value = this.#read();
    this.#read = undefined;
    return this.#value;
  }
}

function read(value: Value): Value {
  return value instanceof Unread ? value.toJSON() : value;
}

/** Deep equality that reads a long field only if its text does not settle the matter. */
export function sameValue(left: Value, right: Value): boolean {
  if (left === right || (left instanceof Unread && right instanceof Unread && same(left, right))) return true;
  const [ours, theirs] = [read(left), read(right)];
  if (!isRecord(ours) || !isRecord(theirs)) return same(ours, theirs);
  return Object.keys({ ...ours, ...theirs }).every((key) => sameValue(ours[key], theirs[key]));
}

export function valueAt(value: Value, ...path: readonly string[]): Value {
  return path.reduce(
    (current, key) => (isRecord(current) && Object.hasOwn(current, key) ? read(current[key]) : undefined),
    value,
  );
}

export function listAt(value: Value, ...path: readonly string[]): readonly Value[] {
  const found = valueAt(value, ...path);
  return Array.isArray(found) ? found : [];
}

/** A scalar as text, or the empty string. */
export function textAt(value: Value, ...path: readonly string[]): string {
  const found = valueAt(value, ...path);
  return found === undefined || typeof found === "object" ? "" : String(found);
}

/** Talos's decoder also takes YAML 1.1's words for a boolean field. */
export function flagAt(value: Value, ...path: readonly string[]): boolean | undefined {
  const text = textAt(value, ...path);
  return text === "" ? undefined : /^(?:true|yes|y|on)$/i.test(text);
}

/** The name under which the main document, which has no `kind`, goes in the ledger and in messages. */
export const MAIN = "v1alpha1";

export function kindOf(document: Value): string {
  return textAt(document, "kind") || (valueAt(document, "machine") || valueAt(document, "version") ? MAIN : "");
}

export function documentsOfKind(documents: readonly Value[], ...kinds: readonly string[]): Value[] {
  return documents.filter((document) => kinds.includes(kindOf(document)));
}

export function documentOfKind(documents: readonly Value[], kind: string): Value {
  return documents.find((document) => kindOf(document) === kind);
}

/** The `environment` lines of the ExtensionServiceConfig with this name, or undefined if there is none. */
export function serviceEnvironment(documents: readonly Value[], name: string): string[] | undefined {
  const found = documents.find((document) => isServiceConfig(document, name));
  return found === undefined ? undefined : listAt(found, "environment").map(String);
}

export function isServiceConfig(document: Value, name: string): boolean {
  return kindOf(document) === "ExtensionServiceConfig" && textAt(document, "name") === name;
}

/** A copy without the fields that Talos's encoder adds or drops at will: empty text, zero and empty collections. */
export function withoutEmpty(given: Value): Value {
  const value = read(given);
  if (Array.isArray(value)) return value.length === 0 ? undefined : value.map((item) => withoutEmpty(item) ?? null);
  if (!isRecord(value)) return value === "" || value === 0 || value === null ? undefined : value;
  const fields = Object.entries(value)
    .map(([key, field]) => [key, withoutEmpty(field)])
    .filter(([, field]) => field !== undefined);
  return fields.length === 0 ? undefined : Object.fromEntries(fields);
}
