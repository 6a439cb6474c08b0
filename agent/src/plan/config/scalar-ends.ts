import { lineEnd, lineStart, YamlFault } from "./yaml-nodes.ts";

// Finds where a scalar ends without interpreting it. One scalar can be megabytes long and the binary has no JIT, so
// these functions jump with `indexOf` and never walk a scalar character by character. Every text ends in a line break.

export function quotedEnd(text: string, start: number): number {
  const quote = text.charAt(start);
  for (let at = text.indexOf(quote, start + 1); at >= 0; at = text.indexOf(quote, at + 1)) {
    if (quote === "'") {
      if (text[at + 1] !== "'") return at + 1;
      at++;
    } else {
      let before = at - 1;
      while (text[before] === "\\") before--;
      if ((at - before) % 2 === 1) return at + 1;
    }
  }
  throw new YamlFault(start);
}

/** Outside brackets, the end of the part of a plain scalar that is on the line of `start`. */
export function plainLineEnd(text: string, start: number): number {
  let line = text.slice(start, lineEnd(text, start));
  line = upTo(line, ": ");
  if (line.includes(":")) line = upTo(upTo(upTo(line, ":\n"), ":\r"), ":\t");
  if (line.includes("#")) line = upTo(upTo(line, " #"), "\t#");
  return withoutBlanks(text, start, start + line.length);
}

function upTo(line: string, stop: string): string {
  const at = line.indexOf(stop);
  return at < 0 ? line : line.slice(0, at);
}

const FLOW_STOP = /[,[\]{}]|:[ \t\r\n]|[ \t\n]#/g;

/** Between brackets, a plain scalar runs over lines at any indentation. */
export function flowPlainEnd(text: string, start: number): number {
  FLOW_STOP.lastIndex = start;
  return withoutBlanks(text, start, FLOW_STOP.exec(text)?.index ?? text.length);
}

const BLOCK_HEADER = /[|>][+-]?([1-9]?)[+-]?[ \t]*(?:#.*)?\r?\n/y;
const FIRST_CONTENT = /[^ \r\n]|$/g;
const BLANK_LINE = / *\r?\n/y;

/** The indentation of a `|` or `>` scalar's lines. `indent` is the column of its collection. */
export function blockMargin(text: string, start: number, indent: number): string {
  BLOCK_HEADER.lastIndex = start;
  const [header, stated] = BLOCK_HEADER.exec(text) ?? [];
  if (header === undefined) throw new YamlFault(start);
  if (stated) return " ".repeat(Math.max(indent, 0) + Number(stated));
  FIRST_CONTENT.lastIndex = start + header.length;
  const first = FIRST_CONTENT.exec(text)?.index ?? text.length;
  return " ".repeat(Math.max(first - lineStart(text, first), indent + 1, 1));
}

/** With `+` in its header, the blank lines at the end of a block scalar are part of its value. */
export function keepsBlankLines(block: string): boolean {
  return /^.\d?\+/.test(block);
}

/** The end of a block scalar's last line, before its line break. */
export function blockEnd(text: string, start: number, indent: number): number {
  const margin = blockMargin(text, start, indent);
  const keepsBlanks = keepsBlankLines(text.slice(start, start + 3));
  let at = lineEnd(text, start);
  let end = at;
  for (;;) {
    while (text.startsWith(margin, at)) end = at = text.indexOf("\n", at) + 1;
    BLANK_LINE.lastIndex = at;
    if (!BLANK_LINE.test(text)) return end - (text[end - 2] === "\r" ? 2 : 1);
    at = BLANK_LINE.lastIndex;
    if (keepsBlanks) end = at;
  }
}

export function isBlank(character: string | undefined): boolean {
  return character === " " || character === "\n" || character === "\r" || character === "\t";
}

function withoutBlanks(text: string, start: number, end: number): number {
  let at = end;
  while (at > start && isBlank(text[at - 1])) at--;
  return at;
}
