// Where the values of a YAML document stand in its text. Offsets count from the document's start.

export type YamlNode = Scalar | Collection | Alias;

export interface Scalar {
  readonly type: "plain" | "quoted" | "block";
  /** As written, with its quotation marks or its header line. Empty for a missing value. */
  readonly source: string;
  readonly end: number;
  /** The column of the collection that holds it. */
  readonly indent: number;
  tag?: string;
}

export interface Collection {
  readonly type: "map" | "list";
  /** Written between brackets. */
  readonly flow: boolean;
  readonly entries: readonly Entry[];
  readonly end: number;
}

export interface Alias {
  readonly type: "alias";
  readonly target: YamlNode;
  readonly end: number;
}

/** A key with its value, or a list item with its dash. It ends where its value ends. */
export interface Entry {
  readonly start: number;
  readonly key?: YamlNode;
  /** The offset after the key's colon, if it has one. */
  readonly afterColon?: number;
  readonly value: YamlNode;
}

export function isCollection(node: YamlNode): node is Collection {
  return node.type === "map" || node.type === "list";
}

export const NOT_YAML = "not valid YAML";

/** Text that cannot be read. The reason never quotes it. */
export class YamlFault extends Error {
  readonly offset: number;

  constructor(offset: number, reason = NOT_YAML) {
    super(reason);
    this.offset = offset;
  }
}

/** The number of the line that `offset` is on. */
export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at >= 0 && at < offset; at = text.indexOf("\n", at + 1)) line++;
  return line;
}

/** A byte order mark takes no column. */
export function lineStart(text: string, offset: number): number {
  const start = offset === 0 ? 0 : text.lastIndexOf("\n", offset - 1) + 1;
  return start === 0 && text.startsWith("\uFEFF") ? 1 : start;
}

/** The offset after the line break that ends the line of `offset`. */
export function lineEnd(text: string, offset: number): number {
  return text.indexOf("\n", offset) + 1 || text.length;
}
