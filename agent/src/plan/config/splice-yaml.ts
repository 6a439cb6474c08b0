import { isMap, isNode, isScalar, isSeq, type Node, type Pair, type YAMLMap, type YAMLSeq } from "yaml";
import { isRecord, same } from "../../model/same.ts";
import { renderYaml } from "./render-yaml.ts";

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
export function spliceYaml(text: string, root: unknown, from: unknown, to: unknown, newline: string): string {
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
function patchCollection(source: Source, node: unknown, from: unknown, to: unknown): boolean {
  if (isMap(node) && node.items.length > 0 && isRecord(from) && isRecord(to) && Object.keys(to).length > 0) {
    patchMap(source, node, from, to);
    return true;
  }
  if (isSeq(node) && node.items.length > 0 && Array.isArray(from) && Array.isArray(to) && to.length > 0) {
    patchSeq(source, node, from, to);
    return true;
  }
  return false;
}

function patchMap(source: Source, map: YAMLMap, from: Record<string, unknown>, to: Record<string, unknown>): void {
  const keys = map.items.map((pair) => String(isScalar(pair.key) ? pair.key.value : ""));
  const kept = keys.map((key) => Object.hasOwn(to, key) || !Object.hasOwn(from, key));
  map.items.forEach((pair, index) => {
    const key = keys[index] ?? "";
    if (!kept[index] || same(from[key], to[key]) || patchCollection(source, pair.value, from[key], to[key])) return;
    replaceValue(source, map, pair, to[key]);
  });
  const added = Object.entries(to).filter(([key, value]) => !keys.includes(key) && !same(from[key], value));
  const spans = map.items.map((pair) => [startOf(pair.key), endOfPair(source, pair)] as const);
  changeItems(source, map, spans, kept, added.length > 0 ? Object.fromEntries(added) : undefined);
}

function patchSeq(source: Source, seq: YAMLSeq, from: readonly unknown[], to: readonly unknown[]): void {
  let next = 0;
  const kept = from.map((item, index) => {
    const target = to[next];
    const isLater = () => from.slice(index + 1).some((later) => same(later, target));
    const stays =
      next < to.length &&
      (same(item, target) ||
        (isShrunk(item, target) && !isLater() && patchCollection(source, seq.items[index], item, target)));
    if (stays) next++;
    return stays;
  });
  const spans = seq.items.map(
    (item) => [seq.flow ? startOf(item) : dashOf(source, item), endOf(source, item)] as const,
  );
  changeItems(source, seq, spans, kept, next < to.length ? to.slice(next) : undefined);
}

/** True for an entry that has lost some fields, but not its first: that one shares its line with the list's dash. */
function isShrunk(from: unknown, to: unknown): boolean {
  if (!isRecord(from) || !isRecord(to)) return false;
  const [first = ""] = Object.keys(from);
  return same(from[first], to[first]) && Object.keys(to).every((key) => key in from);
}

/** Removes the items that are not kept, and adds the items of `added` after the last one. */
function changeItems(
  source: Source,
  collection: YAMLMap | YAMLSeq,
  spans: readonly (readonly [number, number])[],
  kept: readonly boolean[],
  added: object | undefined,
): void {
  const first = spans[0]?.[0] ?? 0;
  const last = spans.at(-1)?.[1] ?? 0;
  const firstKept = kept.indexOf(true);
  spans.forEach(([start, end], index) => {
    if (kept[index]) return;
    // In flow style an item takes one of its commas with it.
    if (!collection.flow) replaceLines(source, lineStart(source, start), lineEnd(source, end), "");
    else if (firstKept >= 0 && index > firstKept) remove(source, spans[index - 1]?.[1] ?? start, end);
    else remove(source, start, spans[index + 1]?.[0] ?? end);
  });
  if (added === undefined) return;
  const at = collection.flow ? last : lineEnd(source, last);
  const text = collection.flow
    ? `${firstKept >= 0 ? ", " : ""}${JSON.stringify(added).slice(1, -1)}`
    : block(source, added, first - lineStart(source, first));
  source.splices.push({ start: at, end: at, text });
}

function replaceValue(source: Source, map: YAMLMap, pair: Pair, value: unknown): void {
  const start = source.text.indexOf(":", endOf(source, pair.key)) + 1;
  const end = endOfPair(source, pair);
  const wasBlock = source.text.slice(start, end).includes("\n");
  const isBlock = !map.flow && typeof value === "object" && value !== null && Object.keys(value).length > 0;
  const inline = map.flow
    ? ` ${JSON.stringify(value)}`
    : isBlock || value === null
      ? ""
      : ` ${renderYaml(value).trim()}`;
  if (map.flow) {
    source.splices.push({ start, end, text: inline });
    return;
  }
  // A comment after the key stays on the key's line, whichever way the value changes.
  const below = lineEnd(source, start);
  const comment = wasBlock ? source.text.slice(start, below).search(/\s+#|\r?\n/) : end - start;
  const indent = startOf(pair.key) - lineStart(source, startOf(pair.key));
  source.splices.push({ start, end: start + comment, text: inline });
  replaceLines(source, below, lineEnd(source, end), isBlock ? block(source, value, indent + 2) : "");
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

function startOf(node: unknown): number {
  return (isNode(node) ? node.range?.[0] : undefined) ?? 0;
}

function dashOf(source: Source, item: unknown): number {
  for (let end = startOf(item); end > 0; end = lineStart(source, end) - 1) {
    const start = lineStart(source, end);
    const dash = /^ *(?=-(?:\s|$))/.exec(source.text.slice(start, end));
    if (dash) return start + dash[0].length;
  }
  return 0;
}

/** Where a node's own text ends. A block collection's range also covers the comments that follow it. */
function endOf(source: Source, node: unknown): number {
  if (isMap(node) && !node.flow) return endOfPair(source, node.items.at(-1));
  if (isSeq(node) && !node.flow) return endOf(source, node.items.at(-1));
  const end = (node as Node | null)?.range?.[1] ?? 0;
  // A block scalar's range includes its last line break.
  return isScalar(node) && node.type?.startsWith("BLOCK") ? end - 1 : end;
}

function endOfPair(source: Source, pair: Pair | undefined): number {
  const isEmpty = !isNode(pair?.value) || pair.value.range?.[0] === pair.value.range?.[1];
  return isEmpty ? source.text.indexOf(":", endOf(source, pair?.key)) + 1 : endOf(source, pair?.value);
}

function lineStart(source: Source, offset: number): number {
  return offset === 0 ? 0 : source.text.lastIndexOf("\n", offset - 1) + 1;
}

/** The offset after the line break that ends the line of `offset`. */
function lineEnd(source: Source, offset: number): number {
  return source.text.indexOf("\n", offset) + 1 || source.text.length;
}
