import { Composer, CST, type Document, type ErrorCode, Lexer, Parser } from "yaml";
import { LIMITS } from "../../model/limits.ts";
import { Refused } from "./refused.ts";

export const TOO_MANY_NODES = "it is past the limit of 100,000 YAML nodes, counted with aliases expanded";
export const TOO_DEEP = `it is past the limit of ${LIMITS.nestingLevels} levels of nesting`;

// The library's own messages may quote the text around the fault, which can be a secret.
const CAUSES: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: "a tab is used for indentation, and YAML allows only spaces",
  BAD_INDENT: "the indentation does not line up, or a bracket is not closed",
  BLOCK_AS_IMPLICIT_KEY: "the indentation does not line up, or a value with a colon needs quotation marks",
  BLOCK_IN_FLOW: "a bracket is not closed, or a comma is missing",
  MULTILINE_IMPLICIT_KEY: "a key lacks its colon, or the space after it",
  MISSING_CHAR: "a colon, dash, comma, space, closing bracket or closing quotation mark is missing",
  BAD_DQ_ESCAPE: "a backslash starts no known escape",
  BAD_SCALAR_START: "a value starts with a character that needs quotation marks",
  UNEXPECTED_TOKEN: "something unexpected stands here; check the indentation, brackets and quotation marks",
};

export interface Syntax {
  readonly documents: readonly Document.Parsed[];
  readonly lineAt: (offset: number) => number;
}

/** Parses YAML or JSON with every scalar left as text, at a cost that the limits bound. */
export function parseSyntax(text: string, source: string): Syntax {
  const lineStarts: number[] = [];
  const lineAt = (offset: number) => countUpTo(lineStarts, offset);
  let first: Refused | undefined;
  function fail(offset: number, code: ErrorCode): never {
    const cause = CAUSES[code] ?? code.toLowerCase().replaceAll("_", " ");
    // The composer catches what is thrown inside it, and reports that as a further error.
    first ??= new Refused({ source, line: lineAt(offset), reason: `not valid YAML or JSON: ${cause}` });
    throw first;
  }
  // The library's check for duplicate keys is quadratic, so the caller makes its own.
  const composer = new Composer({ schema: "failsafe", uniqueKeys: false, resolveKnownTags: false, merge: false });
  // Its own handler, which is private, keeps an Error for every fault: hundreds of MiB for 1 MiB of text.
  Object.assign(composer, {
    onError(place: number | [number] | { offset: number }, code: ErrorCode, _: string, isWarning?: boolean) {
      if (!isWarning) fail(typeof place === "number" ? place : "offset" in place ? place.offset : place[0], code);
    },
  });
  const documents: Document.Parsed[] = [];
  for (const token of parseTokens(significantLexemes(text, source), lineStarts, source)) {
    if (token.type === "error") fail(token.offset, "UNEXPECTED_TOKEN");
    documents.push(...composer.next(token));
  }
  documents.push(...composer.end());
  for (const { errors } of documents) for (const { pos, code } of errors) fail(pos[0], code);
  return { documents, lineAt };
}

/** Only the limits, for a caller that needs the library's own reading of the text. */
export function requireLimits(text: string, source: string): void {
  Array.from(parseTokens(significantLexemes(text, source), [], source));
}

/** Stands for a line that was dropped. The lexer never yields it, as the text has no NUL. */
const DROPPED_LINE = "\0";

/** Gives a function that takes each lexeme's type in turn, and returns how many nodes there must be so far. */
function nodeCounter(): (type: string | null) => number {
  // A node has at most one lexeme of each type.
  const counts = new Map<string | null, number>();
  // Each dash, colon and entry between brackets makes a place for a node, even if that stays empty.
  let places = 0;
  const brackets: string[] = [];
  let entryFollows = false;
  return (type) => {
    const opens = type === "flow-map-start" || type === "flow-seq-start";
    const closes = type === "flow-map-end" || type === "flow-seq-end";
    if (type === "seq-item-ind" || (entryFollows && !closes)) places++;
    if (type === "map-value-ind") places += brackets.at(-1) === "flow-map-start" ? 1 : 2;
    if (opens) brackets.push(type);
    if (closes) brackets.pop();
    entryFollows = opens || type === "comma";
    const count = (counts.get(type) ?? 0) + 1;
    counts.set(type, count);
    return Math.max(count, places);
  };
}

/**
 * Lexing is several times cheaper than parsing, so text that must be past the node limit is refused here.
 * Comments and empty lines count for no limit and would cost the parser an object each: they are dropped.
 */
function significantLexemes(text: string, source: string): string[] {
  const lexemes: string[] = [];
  const countNodes = nodeCounter();
  let lineStart = 0;
  let blank = true;
  let scalarFollows = false;
  for (const lexeme of new Lexer().lex(text)) {
    if (scalarFollows) {
      scalarFollows = false;
      refuseForeignSyntax(lexeme, text, source);
      lexemes.push(lexeme);
      if (lexeme.endsWith("\n")) [lineStart, blank] = [lexemes.length, true];
      continue;
    }
    const type = CST.tokenType(lexeme);
    if (type === "newline") {
      if (blank) lexemes.length = lineStart;
      lineStart = lexemes.push(blank ? DROPPED_LINE : lexeme);
      blank = true;
    } else if (type === "space") {
      lexemes.push(lexeme);
    } else if (type !== "comment") {
      if (countNodes(type) > LIMITS.yamlNodes) throw new Refused({ source, reason: TOO_MANY_NODES });
      scalarFollows = type === "scalar";
      blank = false;
      lexemes.push(lexeme);
    }
  }
  return lexemes;
}

/** YAML would take a comment for the start of the next key, and that key would be lost. */
function refuseForeignSyntax(plainText: string, text: string, source: string): void {
  // UTF-16 in base64 starts with two slashes too.
  if (!/^(?:```|\/\*|\/\/(?![4-7]))/.test(plainText)) return;
  const line = text.slice(0, text.indexOf(plainText)).split("\n").length;
  const cause = plainText.startsWith("`") ? "remove the Markdown code fence" : "a comment must start with #";
  throw new Refused({ source, line, reason: `not valid YAML or JSON: ${cause}` });
}

function* parseTokens(lexemes: readonly string[], lineStarts: number[], source: string): Generator<CST.Token> {
  const parser = new Parser((offset) => lineStarts.push(offset));
  lineStarts.push(0);
  for (const lexeme of lexemes) {
    if (lexeme === DROPPED_LINE) {
      lineStarts.push(lineStarts.at(-1) ?? 0);
      continue;
    }
    yield* parser.next(lexeme);
    // The composer recurses, so depth is checked before it runs. The stack also holds the document and a scalar.
    if (parser.stack.length > LIMITS.nestingLevels + 2) {
      throw new Refused({ source, line: lineStarts.length, reason: TOO_DEEP });
    }
  }
  yield* parser.end();
}

function countUpTo(sorted: readonly number[], value: number): number {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] ?? 0) <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}
