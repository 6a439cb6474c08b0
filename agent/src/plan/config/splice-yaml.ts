import { isRecord, same } from "../../model/same.ts";
import { sameValue, valueAt } from "./config-values.ts";
import { keyOf } from "./read-nodes.ts";
import { renderYaml } from "./render-yaml.ts";
import { type Collection, type Entry, isCollection, lineEnd, lineStart, type YamlNode } from "./yaml-nodes.ts";

// The yaml library's own writer re-indents a document. Here only the bytes of what changed are touched.

interface Splice {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

interface Source {
  readonly text: string;
  readonly newline: string;
  readonly splices: Splice[];
}

/** Rewrites `text`, whose parsed root is `root` and whose value is `from`, so that its value becomes `to`. */
export function spliceYaml(text: string, root: YamlNode, from: unknown, to: unknown, newline: string): string {
  const source: Source = { text, newline, splices: [] };
  patchCollection(source, root, from, to);
  let result = "";
  let at = 0;
  // The sort is stable, so insertions at one place stay in the order of their making: innermost first.
  for (const splice of source.splices.sort((a, b) => a.start - b.start || a.end - b.end)) {
    result += text.slice(at, splice.start) + splice.text;
    at = Math.max(at, splice.end);
  }
  return result + text.slice(at);
}

/** Returns false if the node cannot be changed piece by piece and has to be replaced whole. */
function patchCollection(source: Source, node: YamlNode, from: unknown, to: unknown): boolean {
  if (!isCollection(node) || node.entries.length === 0) return false;
  if (isRecord(from) && isRecord(to) && Object.keys(to).length > 0) patchMap(source, node, from, to);
  else if (Array.isArray(from) && Array.isArray(to) && to.length > 0) patchList(source, node, from, to);
  else return false;
  return true;
}

function patchMap(source: Source, map: Collection, from: Record<string, unknown>, to: Record<string, unknown>): void {
  const keys = map.entries.map(keyOf);
  const kept = keys.map((key) => Object.hasOwn(to, key) || !Object.hasOwn(from, key));
  map.entries.forEach((entry, index) => {
    const key = keys[index] ?? "";
    if (!kept[index] || sameValue(from[key], to[key])) return;
    const value = valueAt(to, key);
    if (!patchCollection(source, entry.value, valueAt(from, key), value)) replaceValue(source, map, entry, value);
  });
  const written = new Set(keys);
  const added = Object.entries(to).filter(([key, value]) => !written.has(key) && !sameValue(from[key], value));
  changeEntries(source, map, kept, added.length > 0 ? Object.fromEntries(added) : undefined);
}

function patchList(source: Source, list: Collection, from: readonly unknown[], to: readonly unknown[]): void {
  let next = 0;
  const kept = list.entries.map(({ value }, index) => {
    const [item, target] = [from[index], to[next]];
    const isLater = () => from.slice(index + 1).some((later) => same(later, target));
    const stays =
      next < to.length &&
      (same(item, target) || (isShrunk(item, target) && !isLater() && patchCollection(source, value, item, target)));
    if (stays) next++;
    return stays;
  });
  changeEntries(source, list, kept, next < to.length ? to.slice(next) : undefined);
}

/** True for an entry that has lost some fields, but not its first: that one shares its line with the list's dash. */
function isShrunk(from: unknown, to: unknown): boolean {
  if (!isRecord(from) || !isRecord(to)) return false;
  const [first = ""] = Object.keys(from);
  return same(from[first], to[first]) && Object.keys(to).every((key) => key in from);
}

/** Removes the entries that are not kept, and adds those of `added` after the last one. */
function changeEntries(source: Source, { entries, flow }: Collection, kept: readonly boolean[], added?: object): void {
  const first = entries[0]?.start ?? 0;
  const last = entries.at(-1)?.value.end ?? 0;
  const firstKept = kept.indexOf(true);
  entries.forEach(({ start, value: { end } }, index) => {
    if (kept[index]) return;
    // In flow style an entry takes one of its commas with it.
    if (!flow) replaceLines(source, lineStart(source.text, start), lineEnd(source.text, end), "");
    else if (firstKept >= 0 && index > firstKept) remove(source, entries[index - 1]?.value.end ?? start, end);
    else remove(source, start, entries[index + 1]?.start ?? end);
  });
  if (added === undefined) return;
  const at = flow ? last : lineEnd(source.text, last);
  // To Go, the comma after `key:` would be part of the key.
  const comma = source.text[last - 1] === ":" ? " , " : ", ";
  const text = flow
    ? `${firstKept >= 0 ? comma : ""}${JSON.stringify(added).slice(1, -1)}`
    : block(source, added, first - lineStart(source.text, first));
  source.splices.push({ start: at, end: at, text });
}

function replaceValue(source: Source, map: Collection, entry: Entry, value: unknown): void {
  const { text } = source;
  const { end } = entry.value;
  const start = entry.afterColon ?? end;
  if (map.flow) {
    source.splices.push({ start, end, text: `${entry.afterColon ? "" : ":"} ${JSON.stringify(value)}` });
    return;
  }
  const isBlock = typeof value === "object" && value !== null && Object.keys(value).length > 0;
  const inline = isBlock || value === null ? "" : ` ${renderYaml(value).trim()}`;
  // A comment after the key stays on the key's line, whichever way the value changes.
  const below = lineEnd(text, start);
  const comment = end >= below ? start + text.slice(start, below).search(/\s+#|\r?\n/) : end;
  const indent = entry.start - lineStart(text, entry.start);
  // After a bracket or a quotation mark, a comment needs no space before it.
  source.splices.push({ start, end: comment, text: text[comment] === "#" ? `${inline} ` : inline });
  replaceLines(source, below, lineEnd(text, end), isBlock ? block(source, value, indent + 2) : "");
}

function remove(source: Source, start: number, end: number): void {
  source.splices.push({ start, end, text: "" });
}

/** We write no comments, so those on lines of their own are the user's, and stay. */
function replaceLines(source: Source, start: number, end: number, text: string): void {
  const comments = source.text.slice(start, end).match(/^[ \t]*#[^\n]*\n/gm) ?? [];
  source.splices.push({ start, end, text: comments.join("") + text });
}

function block(source: Source, value: unknown, indent: number): string {
  return renderYaml(value).replace(/(.*)\n/g, (_, line) => `${" ".repeat(indent)}${line}${source.newline}`);
}
