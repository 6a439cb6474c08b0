import { quote } from "../../model/quote.ts";
import { type Entry, entryOf, type Field, fail, isEmpty, isNull, lastEntriesOf, warn, withOneValue } from "./field.ts";
import { repeated } from "./tree.ts";
import { parseBoolean } from "./values.ts";

/** The keys that one kind of map may have. They are matched in any letter case, and `_` equals `-`. */
export interface Keys<Read extends string = string> {
  /** The reader gets these. */
  readonly read: readonly Read[];
  /** These ask nothing of the node, and generators always write them. */
  readonly quiet?: readonly string[];
  /** These get a warning, unless they are empty or have the value in `harmless`. */
  readonly ignored?: readonly string[];
  readonly harmless?: Readonly<Record<string, string | boolean>>;
  /** Given twice, these take their last value, with a warning. Any other key that is read is refused then. */
  readonly lastWins?: readonly string[];
  /** Keys that people put here by mistake, and where they belong. They are refused unless `refuse` is `none`. */
  readonly misplaced?: readonly { readonly names: readonly string[]; readonly home: string }[];
  /**
   * Which unknown keys are refused; the others get a warning. The default is `misspelt`: without its `adresses`,
   * a NIC would lose its DHCP lease and get nothing. `all` is for maps where any key may change the meaning.
   */
  readonly refuse?: "all" | "misspelt" | "none";
  /** Keys that hold a whole network. A misspelling of one is refused whatever `refuse` says, unless the key is there too. */
  readonly vital?: readonly string[];
}

/** Keeps the literal types of `read`. The table in docs/metadata.md is tested against every keys.ts. */
export function defineKeys<const Read extends string>(keys: Keys<Read>): Keys<Read> {
  return keys;
}

/** In file order. A key with a null or empty text is absent. */
export type Section<Read extends string> = { readonly [Key in Read]?: Field };

export function foldKey(key: string): string {
  return key.toLowerCase().replaceAll("_", "-");
}

const indexes = new WeakMap<Keys, Map<string, string>>();

function indexOf(keys: Keys): Map<string, string> {
  let index = indexes.get(keys);
  if (!index) {
    index = new Map([...keys.read, ...(keys.quiet ?? []), ...(keys.ignored ?? [])].map((key) => [foldKey(key), key]));
    indexes.set(keys, index);
  }
  return index;
}

/** Picks the keys to be read from a map, and accounts for every other key in it. */
export function readSection<Read extends string>(field: Field | undefined, keys: Keys<Read>): Section<Read> {
  const index = indexOf(keys);
  const section: { [Key in Read]?: Entry } = {};
  for (const entry of lastEntriesOf(field)) {
    const key = index.get(entry.key) ?? index.get(foldKey(entry.key));
    if (key === undefined) {
      reportUnknown(entry, keys);
    } else if (isRead(key, keys)) {
      const last = isNull(entry) ? entry : repeated<Entry>(section[key], entry);
      if (!keys.lastWins?.includes(key)) withOneValue(last);
      else if (last.replaces !== undefined) warn(last, `replaces the value on line ${last.replaces}`);
      if (!isNull(last)) section[key] = last;
    } else if (keys.ignored?.includes(key) && !isHarmless(entry, key, keys)) {
      warn(entry, "has no effect on Talos");
    }
  }
  return section;
}

/** One key of a map, for a look ahead that decides how the map is read. */
export function peek(field: Field, key: string): Field | undefined {
  const entry = peekLast(field, key);
  return entry && withOneValue(entry);
}

/** Like `peek`, but a key with two values has its last. */
export function peekLast(field: Field, key: string): Entry | undefined {
  if (!(field.value instanceof Map)) return undefined;
  const wanted = foldKey(key);
  for (const [written, branch] of field.value) {
    if (written.length === wanted.length && foldKey(written) === wanted) return entryOf(field, written, branch);
  }
  return undefined;
}

/** True if the map has a key that is one of `keys`, or a misspelling of one. */
export function hasKeyLike(field: Field, keys: readonly string[]): boolean {
  const written = field.value instanceof Map ? [...field.value.keys()].map(foldKey) : [];
  return written.some((name) => keys.some((key) => name === foldKey(key) || looksLike(name, key)));
}

export function required<Read extends string>(section: Section<Read>, key: Read, owner: Field): Field {
  return section[key] ?? fail(owner, `${key} is missing`);
}

function isRead<Read extends string>(key: string, keys: Keys<Read>): key is Read {
  return (keys.read as readonly string[]).includes(key);
}

function isHarmless({ value }: Field, key: string, keys: Keys): boolean {
  // In a network config an empty list or map can ask for something, as `link-local: []` does.
  if (isEmpty(value)) return typeof value === "string" || keys.refuse === "none";
  const harmless = keys.harmless?.[key];
  if (typeof value !== "string" || harmless === undefined) return false;
  return harmless === (typeof harmless === "boolean" ? parseBoolean(value.trim()) : value.trim().toLowerCase());
}

function reportUnknown(entry: Entry, keys: Keys): void {
  const written = foldKey(entry.key);
  // `mtu:9000` in braces, or `dhcp4=true`, is one key without a value.
  const glued = /^([a-z][\w-]*)\s*[:=]/.exec(written)?.[1];
  const home = keys.misplaced?.find(({ names }) => names.includes(written))?.home;
  const { refuse = "misspelt" } = keys;
  if (home !== undefined) {
    (refuse === "none" ? warn : fail)(entry, `has no effect here: it belongs ${home}`);
    return;
  }
  if (written.includes("\ufffd")) fail(entry, "this key has a byte that is not UTF-8; save the file as UTF-8");
  const resembles = (key: string) => key === glued || looksLike(written, key);
  const vital = keys.vital?.find((key) => resembles(key) && !(entry.parent && peek(entry.parent, key)));
  const meant = vital ?? keys.read.find(resembles);
  const hint = meant === undefined ? "" : `; did you mean ${quote(glued === meant ? `${meant}: ...` : meant)}?`;
  if (refuse === "all" || vital || (refuse === "misspelt" && meant)) fail(entry, `unknown key${hint}`);
  if (refuse !== "none") entry.input.notes.unknownKeys.push(entry);
  warn(entry, `unknown key, ignored${hint}`);
}

/** True for one slip of the keyboard, or two neighbouring ones in a longer word. */
function looksLike(written: string, key: string): boolean {
  if (Math.abs(written.length - key.length) > 2) return false;
  const known = foldKey(key);
  const shorter = Math.min(written.length, known.length);
  let start = 0;
  while (start < shorter && written[start] === known[start]) start++;
  let end = 0;
  while (start + end < shorter && written.at(-1 - end) === known.at(-1 - end)) end++;
  const differing = Math.max(written.length, known.length) - start - end;
  const swapped = written[start] === known[start + 1] && written[start + 1] === known[start];
  return differing === 1 ? start + end >= 2 : differing === 2 && (swapped || start + end >= 5);
}
