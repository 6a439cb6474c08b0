import { isCollection, isPair, isScalar, parseDocument } from "yaml";
import { accept, type Result, refuse } from "../../model/result.ts";
import { same } from "../../model/same.ts";
import type { Value } from "./config-values.ts";
import { renderYaml } from "./render-yaml.ts";
import { spliceYaml } from "./splice-yaml.ts";

export const CONFIG_SOURCE = "machine config";

/** One YAML document with its `---` line and its comments. Its text ends with a line break. */
interface Part {
  readonly text: string;
  readonly root: unknown;
  readonly value: Value;
}

/** A parsed machine config. All of it is secret. */
export interface MachineConfig {
  readonly text: string;
  readonly parts: readonly Part[];
  /** The value of each part. */
  readonly documents: readonly Value[];
}

/** Parses `text`. Documents that it shares with `known` are not parsed again. */
export function readConfig(text: string, known?: MachineConfig): Result<MachineConfig> {
  if (known?.text === text) return accept(known);
  // Talos takes it for a line break and our parser does not, so a comment could hide the rest of the config from us.
  const loneReturn = text.search(/\r(?!\n|$)/);
  if (loneReturn >= 0) {
    const reason = "a line ends in a carriage return alone; save it with LF or CRLF";
    return refuse({ source: CONFIG_SOURCE, line: text.slice(0, loneReturn).split("\n").length, reason });
  }
  const knownParts = new Map(known?.parts.map((part) => [part.text, part]));
  const parts: Part[] = [];
  let line = 0;
  // At the start of a line, `---` is a document marker wherever it stands. Directives belong to the next document.
  for (const piece of text.split(/(?<=\n)(?<!^%.*\n)(?=---\s)/m)) {
    const part = knownParts.get(piece) ?? parsePart(piece);
    if (typeof part === "number") {
      // The parser's own message would quote the config.
      return refuse({
        source: CONFIG_SOURCE,
        line: line + piece.slice(0, part).split("\n").length,
        reason: "not valid YAML",
      });
    }
    parts.push(part);
    line += piece.split("\n").length - 1;
  }
  return accept({ text, parts, documents: parts.map((part) => part.value) });
}

/** The part, or the offset of its first error. */
function parsePart(piece: string): Part | number {
  const text = piece.endsWith("\n") ? piece : piece + newlineOf(piece);
  const document = parseDocument(text, { merge: true, uniqueKeys: false, prettyErrors: false, logLevel: "error" });
  if (document.errors[0]) return document.errors[0].pos[0];
  const last = lastNode(document.contents);
  if (text !== piece && isScalar(last) && last.type?.startsWith("BLOCK") && last.range?.[1] === text.length) {
    // The line break that we add must not become part of a block scalar that ends the file.
    const at = last.range[0];
    return parsePart(text.slice(0, at) + text.slice(at).replace(/^([|>]\d?)[+-]?/, "$1-"));
  }
  try {
    return { text, root: document.contents, value: document.toJS({ maxAliasCount: 10_000 }) };
  } catch {
    return 0;
  }
}

function lastNode(node: unknown): unknown {
  if (isPair(node)) return lastNode(node.value);
  return isCollection(node) ? lastNode(node.items.at(-1)) : node;
}

function newlineOf(text: string): string {
  return text.includes("\r\n") ? "\r\n" : "\n";
}

/**
 * The config with new values. `documents[i]` replaces the config's document i, and undefined removes it; further
 * ones are appended. The result is parsed again, and refused unless it means exactly `documents`.
 */
export function writeConfig(config: MachineConfig, documents: readonly Value[]): Result<MachineConfig> {
  const newline = newlineOf(config.text);
  const pieces = documents.map((value, index) => {
    const part = config.parts[index];
    if (value === undefined) return part === undefined ? "" : commentsAfter(part);
    if (part === undefined) return `---\n${renderYaml(value)}`.replaceAll("\n", newline);
    return same(part.value, value) ? part.text : spliceYaml(part.text, part.root, part.value, value, newline);
  });
  const joined = pieces.join("");
  const written = readConfig(config.text.endsWith("\n") ? joined : joined.replace(/\r?\n$/, ""), config);
  const meaning = (values: readonly Value[]) => values.filter((value) => value !== undefined && value !== null);
  if (written.ok && same(meaning(written.value.documents), meaning(documents))) return written;
  return refuse({
    source: CONFIG_SOURCE,
    reason:
      "it cannot be edited without changing other values; remove YAML anchors and merge keys from machine.network",
  });
}

/** Comments that the user wrote below a document of ours, which usually head the next one. */
function commentsAfter(part: Part): string {
  const lines = part.text.split(/(?<=\n)/);
  const comments = lines.slice(lines.findLastIndex((line) => !/^\s*(?:#|$)/.test(line)) + 1);
  return comments.some((line) => line.includes("#")) ? comments.map((line) => line.replace(/^ +/, "")).join("") : "";
}
