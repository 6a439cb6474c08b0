import { LIMITS } from "../../model/limits.ts";
import { blockEnd, flowPlainEnd, isBlank, plainLineEnd, quotedEnd } from "./scalar-ends.ts";
import { type Entry, lineEnd, lineStart, type Scalar, YamlFault, type YamlNode } from "./yaml-nodes.ts";

// Talos reads YAML with Go's library, which takes more than the standard and the `yaml` package do: brackets and
// quoted text at any indentation, a comment with no space before it, and an alias of an earlier document's anchor.
// This scanner takes the same, in one pass. It finds the structure only, and read-nodes.ts makes the values.

/** What the documents of one text share. */
export interface Stream {
  /** `nodes` is the size of the anchored value, with its own aliases expanded. */
  readonly anchors: Map<string, { readonly node: YamlNode; readonly nodes: number }>;
  readonly mostNodes: number;
  nodes: number;
}

export function newStream(mostNodes: number): Stream {
  return { anchors: new Map(), mostNodes, nodes: 0 };
}

/** Each document with its `---` line and the comments after it. At the start of a line, `---` is always a marker. */
export function splitDocuments(text: string): string[] {
  const pieces: string[] = [];
  let start = 0;
  for (let at = text.indexOf("\n---"); at >= 0; at = text.indexOf("\n---", at + 1)) {
    if (!isBlank(text[at + 4] ?? " ")) continue;
    pieces.push(text.slice(start, at + 1));
    start = at + 1;
  }
  return [...pieces, text.slice(start)];
}

/** The root of one document, whose text ends in a line break. Throws a YamlFault. */
export function scanDocument(text: string, stream: Stream): YamlNode {
  return new Scanner(text, stream).document();
}

const BLANKS = /[ \t\r\n]*/y;
/** Bounded, as each repetition takes room on the pattern's stack. */
const BLANKS_AND_COMMENTS = /[ \t\r\n]*(?:#[^\n]*[ \t\r\n]*){0,1000}/y;
const PROPERTY = /&[^ \t\r\n,:[\]{}]+|![^ \t\r\n]*/y;
const ALIAS = /\*[^ \t\r\n,:[\]{}]+/y;
const COLON = /[ \t]*:(?=[ \t\r\n])/y;
const NOT_PLAIN = ",[]{}#&*!|>%@`";

class Scanner {
  readonly #text: string;
  readonly #stream: Stream;
  #at: number;
  #depth = 0;

  constructor(text: string, stream: Stream) {
    this.#text = text;
    this.#stream = stream;
    this.#at = lineStart(text, 0);
  }

  document(): YamlNode {
    this.#skip();
    this.#skipDirectives();
    const hasMarker = this.#isAt("---");
    if (hasMarker) this.#at += 3;
    const root = this.#blockNode(-1, !hasMarker);
    for (this.#skip(); this.#isAt("..."); this.#skip()) this.#at += 3;
    this.#skipDirectives();
    if (this.#at < this.#text.length) throw new YamlFault(this.#at);
    return root;
  }

  /**
   * A value outside brackets, in a collection at the column `indent`. `mayNest`: a map or list may start on this very
   * line, as after a dash. `isInMap`: its dashes may stand at `indent` too.
   */
  #blockNode(indent: number, mayNest: boolean, isInMap = false): YamlNode {
    const before = this.#at;
    const isNewLine = this.#skip();
    const start = this.#at;
    const first = this.#text.charAt(start);
    if (isNewLine || mayNest) {
      const column = this.#column();
      const mayBeLevel = (isInMap && this.#isAt("-")) || "|>[{".includes(first);
      if (column < 0 || column < indent || (column === indent && !mayBeLevel)) return this.#missing(before);
      if (this.#isAt("-")) return this.#blockCollection("list", column);
      if (this.#isAt("?") || this.#startsWithKey()) return this.#blockCollection("map", column);
    }
    if (first === "&" || first === "!") return this.#withProperty(() => this.#blockNode(indent, false, isInMap));
    if (first === "|" || first === ">") return this.#scalar("block", blockEnd(this.#text, start, indent), indent);
    const node = this.#bracketedOrQuoted() ?? this.#scalar("plain", this.#plainEnd(indent));
    if (this.#take(COLON)) throw new YamlFault(start);
    return node;
  }

  #blockCollection(type: "map" | "list", column: number): YamlNode {
    const entries: Entry[] = [];
    this.#enter();
    for (;;) {
      const entry = type === "map" ? this.#blockPair(column) : this.#blockItem(column);
      entries.push(entry);
      const { end } = entry.value;
      const isNewLine = this.#skip();
      const next = this.#column();
      if (next > column || !isNewLine) throw new YamlFault(this.#at);
      if (next === column && (type === "map" || this.#isAt("-"))) continue;
      this.#at = end;
      this.#depth--;
      return { type, flow: false, entries, end };
    }
  }

  #blockItem(column: number): Entry {
    const start = this.#at++;
    return { start, value: this.#blockNode(column, true) };
  }

  #blockPair(column: number): Entry {
    const start = this.#at;
    if (!this.#isAt("?")) {
      const key = this.#key();
      if (!this.#take(COLON)) throw new YamlFault(start);
      return { start, key, afterColon: this.#at, value: this.#blockNode(column, false, true) };
    }
    const key = this.#blockItem(column).value;
    this.#skip();
    if (!this.#isAt(":") || this.#column() !== column) return { start, key, value: this.#missing(key.end) };
    return { start, key, afterColon: ++this.#at, value: this.#blockNode(column, true, true) };
  }

  #key(): YamlNode {
    const first = this.#text[this.#at];
    if (first !== "&" && first !== "!") return this.#bracketedOrQuoted() ?? this.#scalar("plain", this.#plainEnd());
    return this.#withProperty(() => {
      this.#skip();
      return this.#key();
    });
  }

  /** Looks ahead on this line only. */
  #startsWithKey(): boolean {
    const text = this.#text;
    const start = this.#at;
    while (this.#take(PROPERTY)) while (text[this.#at] === " " || text[this.#at] === "\t") this.#at++;
    const first = text.charAt(this.#at);
    if (first === '"' || first === "'") this.#at = quotedEnd(text, this.#at);
    else if (!NOT_PLAIN.includes(first)) this.#at = plainLineEnd(text, this.#at);
    else this.#take(ALIAS);
    const isKey = this.#take(COLON);
    this.#at = start;
    return isKey;
  }

  /** A plain scalar goes on over the lines that are indented further than `indent`. */
  #plainEnd(indent = Number.POSITIVE_INFINITY): number {
    const text = this.#text;
    const start = this.#at;
    if (NOT_PLAIN.includes(text.charAt(start)) || this.#isAt("-")) throw new YamlFault(start);
    let end = plainLineEnd(text, start);
    while (text[end] !== ":") {
      this.#at = end;
      this.#take(BLANKS);
      const line = lineStart(text, this.#at);
      if (line <= end || text[this.#at] === "#" || this.#isAtEnd() || this.#at - line <= indent) break;
      if (text.slice(line, line + indent + 1).includes("\t")) break;
      end = plainLineEnd(text, this.#at);
    }
    this.#at = start;
    return end;
  }

  /** The values that are written alike inside and outside brackets, aliases included. */
  #bracketedOrQuoted(): YamlNode | undefined {
    const start = this.#at;
    const first = this.#text[start];
    if (first === '"' || first === "'") return this.#scalar("quoted", quotedEnd(this.#text, start));
    if (first === "[" || first === "{") return this.#flowCollection(first === "[" ? "list" : "map");
    if (first !== "*" || !this.#take(ALIAS)) return undefined;
    const anchor = this.#stream.anchors.get(this.#text.slice(start + 1, this.#at));
    if (anchor === undefined) throw new YamlFault(start, "not valid YAML: an alias has no anchor before it");
    this.#count(anchor.nodes);
    return { type: "alias", target: anchor.node, end: this.#at };
  }

  #flowCollection(type: "map" | "list"): YamlNode {
    const entries: Entry[] = [];
    const opening = this.#at++;
    const closing = type === "map" ? "}" : "]";
    this.#enter();
    for (this.#skip(); this.#text[this.#at] !== closing; this.#skip()) {
      const entry = this.#flowEntry(type);
      const isBarePair = type === "list" && entry.key !== undefined;
      const { start, value } = entry;
      entries.push(
        isBarePair ? { start, value: { type: "map", flow: true, entries: [entry], end: value.end } } : entry,
      );
      this.#skip();
      const next = this.#text[this.#at];
      if (value.end === start || (next !== "," && next !== closing)) throw new YamlFault(next ? this.#at : opening);
      if (next === ",") this.#at++;
    }
    this.#depth--;
    return { type, flow: true, entries, end: ++this.#at };
  }

  #flowEntry(type: "map" | "list"): Entry {
    const start = this.#at;
    if (this.#isAt("?")) this.#at++;
    const first = this.#flowNode();
    this.#skip();
    if (this.#text[this.#at] === ":") return { start, key: first, afterColon: ++this.#at, value: this.#flowNode() };
    if (type === "list") return { start, value: first };
    const value = this.#missing(first.end);
    // The key of `{key:}` has taken the colon, as `[2001:db8::]` must.
    if (first.type !== "plain" || !first.source.endsWith(":")) return { start, key: first, value };
    return { start, key: { ...first, source: first.source.slice(0, -1).trimEnd() }, afterColon: first.end, value };
  }

  #flowNode(): YamlNode {
    const before = this.#at;
    this.#skip();
    const first = this.#text.charAt(this.#at);
    if (first === "&" || first === "!") return this.#withProperty(() => this.#flowNode());
    const node = this.#bracketedOrQuoted();
    if (node !== undefined) return node;
    if (NOT_PLAIN.includes(first) || this.#isAt("-")) return this.#missing(before);
    return this.#scalar("plain", flowPlainEnd(this.#text, this.#at));
  }

  /** Takes an anchor or a tag, and then the value that it belongs to. */
  #withProperty(scanValue: () => YamlNode): YamlNode {
    const start = this.#at;
    if (!this.#take(PROPERTY)) throw new YamlFault(start);
    const property = this.#text.slice(start, this.#at);
    const before = this.#stream.nodes;
    this.#enter();
    const node = scanValue();
    this.#depth--;
    if (property[0] === "&") this.#stream.anchors.set(property.slice(1), { node, nodes: this.#stream.nodes - before });
    else if ("source" in node) node.tag = property;
    return node;
  }

  #scalar(type: Scalar["type"], end: number, indent = 0): Scalar {
    const source = this.#text.slice(this.#at, end);
    this.#count(1);
    this.#at = end;
    return { type, source, end, indent };
  }

  #missing(at: number): Scalar {
    this.#at = at;
    return this.#scalar("plain", at);
  }

  #enter(): void {
    this.#count(1);
    if (++this.#depth <= LIMITS.nestingLevels) return;
    throw new YamlFault(this.#at, `it is past the limit of ${LIMITS.nestingLevels} levels of nesting`);
  }

  #count(nodes: number): void {
    const stream = this.#stream;
    stream.nodes += nodes;
    if (stream.nodes <= stream.mostNodes) return;
    const limit = String(stream.mostNodes).replace(/\B(?=(\d{3})+$)/g, ",");
    throw new YamlFault(this.#at, `it is past the limit of ${limit} YAML nodes, counted with aliases expanded`);
  }

  /** Passes blanks and comments, and returns whether a line ended among them. */
  #skip(): boolean {
    const text = this.#text;
    const start = this.#at;
    do this.#take(BLANKS_AND_COMMENTS);
    while (text[this.#at] === "#");
    return this.#at > start && text.slice(start, this.#at).includes("\n");
  }

  #skipDirectives(): void {
    for (; this.#text[this.#at] === "%"; this.#skip()) this.#at = lineEnd(this.#text, this.#at);
  }

  /** The column here, or -1 where the document's value has to end. */
  #column(): number {
    if (this.#isAtEnd()) return -1;
    const start = lineStart(this.#text, this.#at);
    if (this.#text.slice(start, this.#at).includes("\t")) throw new YamlFault(this.#at);
    return this.#at - start;
  }

  #isAtEnd(): boolean {
    const first = this.#text[this.#at];
    if (first !== "." && first !== "%") return first === undefined;
    return this.#at === lineStart(this.#text, this.#at) && (first === "%" || this.#isAt("..."));
  }

  /** An indicator counts only with a blank after it. */
  #isAt(indicator: string): boolean {
    return this.#text.startsWith(indicator, this.#at) && isBlank(this.#text[this.#at + indicator.length]);
  }

  #take(pattern: RegExp): boolean {
    pattern.lastIndex = this.#at;
    if (!pattern.test(this.#text)) return false;
    this.#at = pattern.lastIndex;
    return true;
  }
}
