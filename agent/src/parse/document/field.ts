import type { Place } from "../../model/intent.ts";
import { LIMITS } from "../../model/limits.ts";
import { MOST_WARNINGS, quote, quoteName } from "../../model/quote.ts";
import { describeRefusal } from "../../model/result.ts";
import { Refused } from "./refused.ts";
import { type Branch, isList, readTrees, type Tree } from "./tree.ts";

/** What the readers have to say besides their results. */
export interface Notes {
  readonly warnings: string[];
  partial: boolean;
  /** The unknown keys of a network config that got only a warning. */
  readonly unknownKeys: Field[];
  /** How many list items were written as words of one text. */
  words: number;
}

export function emptyNotes(): Notes {
  return { warnings: [], partial: false, unknownKeys: [], words: 0 };
}

export interface Input {
  readonly source: string;
  readonly notes: Notes;
}

/** A value that knows where it stands, so that any message about it can point there. */
export interface Field extends Branch {
  readonly input: Input;
  readonly parent?: Field;
  readonly key?: string | number;
}

/** Reads the one YAML or JSON document in `text`. An empty file gives an empty field. */
export function readDocument(text: string, input: Input): Field {
  const [first = { value: "", line: 1 }, second] = readTrees(text, input.source);
  if (second) fail({ ...second, input }, "a second YAML document starts here, and only one is allowed");
  return { ...first, input };
}

function childOf(parent: Field, key: string | number, { value, line }: Branch): Field {
  return { value, line, input: parent.input, parent, key };
}

export function placeOf(field: Field): Place {
  const path = pathOf(field);
  return { source: field.input.source, line: field.line, ...(path === "" ? {} : { field: path }) };
}

function pathOf({ parent, key }: Field): string {
  const above = parent ? pathOf(parent) : "";
  if (key === undefined) return above;
  if (typeof key === "number") return `${above}[${key}]`;
  return above === "" ? quoteName(key) : `${above}.${quoteName(key)}`;
}

export function fail(field: Field, reason: string): never {
  throw new Refused({ ...placeOf(field), reason });
}

export function warn(field: Field, reason: string): void {
  const { warnings } = field.input.notes;
  if (warnings.length <= MOST_WARNINGS) warnings.push(describeRefusal({ ...placeOf(field), reason }));
}

/** For a valid link, route or rule that cannot be expressed. */
export function leaveOut(field: Field, reason: string): void {
  field.input.notes.partial = true;
  warn(field, `left out: ${reason}`);
}

export function isEmpty(value: Tree): boolean {
  if (typeof value === "string") return value.trim() === "";
  return (isList(value) ? value.length : value.size) === 0;
}

/** True for a key with no value. An empty list or map is a value. */
export function isNull({ value }: Field): boolean {
  return typeof value === "string" && isEmpty(value);
}

function failShape(field: Field, wanted: string): never {
  const { value } = field;
  if (typeof value !== "string") fail(field, `expected ${wanted}, found ${isList(value) ? "a list" : "a map"}`);
  // A whole file of text may be anything, user data too, so it is not quoted.
  return fail(field, `expected ${wanted}, found ${field.parent ? quote(value) : "plain text"}${hintAt(value)}`);
}

function hintAt(text: string): string {
  const start = text.slice(0, 256);
  if (/^[A-Za-z0-9+/]{24}[A-Za-z0-9+/ ]*=*$/.test(start))
    return "; it looks like base64 that was applied once too often";
  return /^[a-z][\w-]+[:=]\S/i.test(start) ? "; a key needs a colon and a space after it" : "";
}

export function textOf(field: Field): string {
  return typeof field.value === "string" ? field.value.trim() : failShape(field, "one value");
}

export type Entry = Field & { readonly key: string };

/** The entries of a map, in file order, with their keys as written. A key with two values is refused. */
export function entriesOf(field: Field | undefined): Entry[] {
  return lastEntriesOf(field).map(withOneValue);
}

/** Like `entriesOf`, but a key with two values has its last. */
export function lastEntriesOf(field: Field | undefined): Entry[] {
  if (field === undefined || isEmpty(field.value)) return [];
  if (!(field.value instanceof Map)) failShape(field, "a map of keys and values");
  return Array.from(field.value, ([key, branch]) => entryOf(field, key, branch));
}

export function entryOf(parent: Field, key: string, { value, line, replaces }: Branch): Entry {
  return { value, line, replaces, input: parent.input, parent, key };
}

export function withOneValue(entry: Entry): Entry {
  if (entry.replaces === undefined) return entry;
  return fail(entry, `the key ${quote(entry.key)} is a duplicate of line ${entry.replaces}, with another value`);
}

/** The items of a list that are not empty. A lone map counts as a list of one. */
export function itemsOf(field: Field | undefined): Field[] {
  if (field === undefined || isEmpty(field.value)) return [];
  if (field.value instanceof Map) return [field];
  if (!isList(field.value)) failShape(field, "a list");
  return field.value.map((item, index) => childOf(field, index, item)).filter((item) => !isEmpty(item.value));
}

/** True for a list that has items, or is written as empty on purpose. False for one with only blank items. */
export function statesList(field: Field | undefined): boolean {
  return field !== undefined && ((isList(field.value) && field.value.length === 0) || itemsOf(field).length > 0);
}

/** For a list in which an empty item is most likely a template's variable that was not set. */
export function withoutGaps(field: Field | undefined): Field | undefined {
  if (field === undefined || !isList(field.value)) return field;
  for (const [index, item] of field.value.entries()) {
    if (isEmpty(item.value)) fail(childOf(field, index, item), "is empty; fill it in or remove it");
  }
  return field;
}

/** The items of a list of words, which may also be written as one text with spaces or commas. */
export function wordsOf(field: Field | undefined): Field[] {
  if (field === undefined) return [];
  return (typeof field.value === "string" ? [field] : itemsOf(field)).flatMap((item) => {
    if (typeof item.value !== "string" || !/[\s,]/.test(item.value)) return item.value === "" ? [] : item;
    const words = item.value.match(/[^\s,]+/g) ?? [];
    item.input.notes.words += words.length;
    if (item.input.notes.words > LIMITS.yamlNodes)
      fail(item, "it is past the limit of 100,000 nodes, with each word of a list as one");
    return words.map((value) => ({ ...item, value }));
  });
}
