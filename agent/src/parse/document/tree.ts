import { isAlias, isMap, isScalar, type ParsedNode, type YAMLMap } from "yaml";
import { LIMITS } from "../../model/limits.ts";
import { Refused } from "./refused.ts";
import { parseSyntax, TOO_DEEP, TOO_MANY_NODES } from "./yaml-syntax.ts";

/**
 * A document with aliases and merge keys resolved. Scalars stay text, because YAML 1.1 reads some MACs as numbers and
 * YAML 1.2 does not read `yes` as true: only the field knows its type. A null is the empty text.
 */
export type Tree = string | readonly Branch[] | Map<string, Branch>;

export interface Branch {
  readonly value: Tree;
  /** The line of the key or list item. */
  readonly line: number;
  /** The line on which the same key had another value. Whoever reads the key decides whether that matters. */
  readonly replaces?: number;
}

/** Aliases of one long text are few nodes, but each is read anew. */
const MOST_CHARACTERS = 4 * LIMITS.metadataBytes;

/** Returns the documents that are not empty. */
export function readTrees(text: string, source: string): Branch[] {
  const { documents, lineAt } = parseSyntax(text, source);
  const anchors = new Map<string, { value: Tree; nodes: number; characters: number; levels: number }>();
  let nodes = 0;
  let characters = 0;
  let deepest = 0;

  function fail(node: ParsedNode, reason: string): never {
    throw new Refused({ source, line: lineAt(node.range[0]), reason });
  }

  function count(node: ParsedNode, added: number, levels: number): void {
    nodes += added;
    deepest = Math.max(deepest, levels);
    if (nodes > LIMITS.yamlNodes) fail(node, TOO_MANY_NODES);
    if (levels > LIMITS.nestingLevels) fail(node, TOO_DEEP);
  }

  function convert(node: ParsedNode | null, above: number): Tree {
    if (node === null) return "";
    if (isAlias(node)) {
      const target = anchors.get(node.source);
      if (!target) fail(node, "an alias has no anchor before it; a value that starts with * needs quotation marks");
      count(node, target.nodes, above + target.levels);
      characters += target.characters;
      if (characters > MOST_CHARACTERS) fail(node, "its text is past the limit of 4 MiB with aliases expanded");
      return target.value;
    }
    if (node.anchor === undefined) return convertContents(node, above);
    const before = { nodes, characters, deepest };
    deepest = above;
    const value = convertContents(node, above);
    anchors.set(node.anchor, {
      value,
      nodes: nodes - before.nodes,
      characters: characters - before.characters,
      levels: deepest - above,
    });
    deepest = Math.max(deepest, before.deepest);
    return value;
  }

  function convertContents(node: Exclude<ParsedNode, { source: string; resolve: unknown }>, above: number): Tree {
    if (isScalar(node)) {
      count(node, 1, above);
      const value = String(node.value ?? "");
      characters += value.length;
      return node.type === "PLAIN" && /^(?:~|null)$/i.test(value) ? "" : value;
    }
    count(node, 1, above + 1);
    if (isMap(node)) return convertMap(node, above + 1);
    return node.items.map((item) => ({ value: convert(item, above + 1), line: lineAt(item.range[0]) }));
  }

  function convertMap(node: YAMLMap.Parsed, level: number): Tree {
    const map = new Map<string, Branch>();
    const inherited = new Map<string, Branch>();
    for (const pair of node.items) {
      const at = pair.key ?? node;
      const key = convert(pair.key, level);
      if (typeof key !== "string") fail(at, "a key is not plain text; is this a template that was never filled in?");
      const branch = { value: convert(pair.value, level), line: lineAt(at.range[0]) };
      if (key === "<<") {
        for (const { value } of isList(branch.value) ? branch.value : [branch]) {
          if (!(value instanceof Map)) fail(at, "the merge key << takes a map or a list of maps");
          for (const [name, entry] of value) if (!inherited.has(name)) inherited.set(name, entry);
        }
        continue;
      }
      map.set(key.trim(), repeated(map.get(key.trim()), branch));
    }
    return inherited.size === 0 ? map : new Map([...inherited, ...map]);
  }

  return documents
    .map(({ contents }) => ({ value: convert(contents, 0), line: lineAt(contents?.range[0] ?? 0) }))
    .filter(({ value }) => value !== "");
}

/** What a map holds for a key that is given again. */
export function repeated<Entry extends Branch>(earlier: Entry | undefined, later: Entry): Entry {
  if (earlier === undefined) return later;
  return sameTree(earlier.value, later.value) ? earlier : { ...later, replaces: earlier.line };
}

export function isList(tree: Tree): tree is readonly Branch[] {
  return Array.isArray(tree);
}

export function sameTree(left: Tree, right: Tree | undefined): boolean {
  if (typeof left === "string" || typeof right === "string" || right === undefined) return left === right;
  if (isList(left)) {
    return (
      isList(right) && left.length === right.length && left.every((item, at) => sameTree(item.value, right[at]?.value))
    );
  }
  if (isList(right) || left.size !== right.size) return false;
  return [...left].every(([key, entry]) => sameTree(entry.value, right.get(key)?.value));
}
