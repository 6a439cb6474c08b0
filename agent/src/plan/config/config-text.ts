import { LIMITS } from "../../model/limits.ts";
import { accept, type Result, refuse } from "../../model/result.ts";
import { sameValue, type Value } from "./config-values.ts";
import { documentValue } from "./read-nodes.ts";
import { renderYaml } from "./render-yaml.ts";
import { blockMargin, keepsBlankLines } from "./scalar-ends.ts";
import { newStream, type Stream, scanDocument, splitDocuments } from "./scan-yaml.ts";
import { spliceYaml } from "./splice-yaml.ts";
import { isCollection, lineAt, lineStart, YamlFault, type YamlNode } from "./yaml-nodes.ts";

export const CONFIG_SOURCE = "machine config";

/** A part keeps the whole text that it was cut from in memory, so those of a longer config are not used again. */
const MOST_REUSED = 256 * 1024;

/** One YAML document with its `---` line and its comments. Its text ends with a line break. */
interface Part {
  readonly text: string;
  readonly root: YamlNode;
  readonly value: Value;
}

/** A parsed machine config. All of it is secret. */
export interface MachineConfig {
  readonly text: string;
  readonly parts: readonly Part[];
  /** The value of each part. */
  readonly documents: readonly Value[];
}

/** What `writeConfig` last made of a config. That text nearly always is the next one that Talos shows. */
const lastWritten = new WeakMap<MachineConfig, MachineConfig>();

/** Parses `text`. Documents that it shares with `known` are not parsed again. */
export function readConfig(text: string, known?: MachineConfig): Result<MachineConfig> {
  if (known?.text === text) return accept(known);
  const written = known && lastWritten.get(known);
  if (written?.text === text) return accept(written);
  // Talos takes it for a line break and our scanner does not, so a comment could hide the rest of the config from us.
  const loneReturn = text.includes("\r") ? text.search(/\r[^\n]/) : -1;
  if (loneReturn >= 0) {
    const reason = "a line ends in a carriage return alone; save it with LF or CRLF";
    return refuse({ source: CONFIG_SOURCE, line: lineAt(text, loneReturn), reason });
  }
  const reusable = known !== undefined && known.text.length <= MOST_REUSED ? known.parts : [];
  // An anchor or alias ties a document to the others.
  const knownParts = new Map(reusable.filter((part) => !/[&*]/.test(part.text)).map((part) => [part.text, part]));
  const stream = newStream(LIMITS.configNodes);
  const parts: Part[] = [];
  let offset = 0;
  for (const piece of splitDocuments(text)) {
    try {
      parts.push(knownParts.get(piece) ?? parsePart(piece, stream));
    } catch (error) {
      if (!(error instanceof YamlFault)) throw error;
      return refuse({ source: CONFIG_SOURCE, line: lineAt(text, offset + error.offset), reason: error.message });
    }
    offset += piece.length;
  }
  return accept({ text, parts, documents: parts.map((part) => part.value) });
}

function parsePart(piece: string, stream: Stream): Part {
  const text = piece.endsWith("\n") ? piece : piece + newlineOf(piece);
  const before = { ...stream, anchors: text === piece ? stream.anchors : new Map(stream.anchors) };
  const root = scanDocument(text, stream);
  const mended = text === piece ? undefined : endBlockScalar(piece, text, lastNode(root));
  return mended === undefined ? { text, root, value: documentValue(text, root) } : parsePart(mended, before);
}

/** The line break that `text` adds to `piece` must not become part of a block scalar that ends the file. */
function endBlockScalar(piece: string, text: string, last: YamlNode): string | undefined {
  if (last.type !== "block" || last.end < piece.length) return undefined;
  const start = last.end - last.source.length;
  const lastLine = lineStart(piece, piece.length);
  if (!blockMargin(text, start, last.indent).startsWith(piece.slice(lastLine)))
    return text.slice(0, start) + text.slice(start).replace(/^([|>])[+-]?(\d?)[+-]?/, "$1$2-");
  return keepsBlankLines(last.source) ? piece.slice(0, lastLine) : undefined;
}

function lastNode(node: YamlNode): YamlNode {
  const last = isCollection(node) ? node.entries.at(-1) : undefined;
  return last === undefined ? node : lastNode(last.value);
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
    return sameValue(part.value, value) ? part.text : spliceYaml(part.text, part.root, part.value, value, newline);
  });
  const joined = pieces.join("");
  const meaning = (values: readonly Value[]) => values.filter((value) => value !== undefined && value !== null);
  const wanted = meaning(documents);
  // A config without a last line break stays so, unless it now ends in a block scalar that needs one.
  const trimmed = config.text.endsWith("\n") ? [] : [joined.slice(0, joined.endsWith("\r\n") ? -2 : -1)];
  for (const text of [...trimmed, joined]) {
    const written = readConfig(text, config);
    const found = written.ok ? meaning(written.value.documents) : [];
    if (found.length !== wanted.length || !found.every((value, at) => sameValue(value, wanted[at]))) continue;
    if (written.ok) lastWritten.set(config, written.value);
    return written;
  }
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
