import { isUtf8 } from "node:buffer";
import { Encoded, type Received } from "./json.ts";
import { excerpt, ProtocolError, syntaxError } from "./protocol-error.ts";

const KEYWORDS = new Map<string, Received>([
  ["true", true],
  ["false", false],
  ["null", null],
]);
const ESCAPES: Readonly<Record<string, string>> = {
  '"': '"',
  "'": "'",
  "\\": "\\",
  "/": "/",
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
};

interface Cursor {
  readonly tokens: readonly string[];
  next: number;
}

/** Builds the value of one request's tokens, which hold a byte in each character. The errors are qemu-ga's. */
export function parseTokens(tokens: readonly string[]): Received | ProtocolError {
  try {
    return parseValue({ tokens, next: 0 });
  } catch (error) {
    if (error instanceof ProtocolError) return error;
    throw error;
  }
}

function parseValue(cursor: Cursor): Received {
  const token = cursor.tokens[cursor.next++];
  if (token === undefined) throw syntaxError("premature EOI");
  const first = token.charAt(0);
  if (first === '"' || first === "'") return parseString(token);
  if (first === "{") return parseObject(cursor);
  if (first === "[") return parseArray(cursor);
  if (first === "-" || (first >= "0" && first <= "9")) return parseNumber(token);
  if (first < "a" || first > "z") throw syntaxError("expecting value");
  const keyword = KEYWORDS.get(token);
  if (keyword === undefined) throw syntaxError(`invalid keyword '${excerpt(token)}'`);
  return keyword;
}

function skip(cursor: Cursor, token: string): boolean {
  if (cursor.tokens[cursor.next] !== token) return false;
  cursor.next++;
  return true;
}

function parseObject(cursor: Cursor): Received {
  const members = new Map<string, Received>();
  if (skip(cursor, "}")) return members;
  do {
    const key = parseValue(cursor);
    if (typeof key !== "string") throw syntaxError("key is not a string in object");
    if (!skip(cursor, ":")) throw syntaxError("missing : in object pair");
    const value = parseValue(cursor);
    if (members.has(key)) throw syntaxError("duplicate key");
    members.set(key, value);
  } while (skip(cursor, ","));
  if (!skip(cursor, "}")) throw syntaxError("expected separator in dict");
  return members;
}

function parseArray(cursor: Cursor): Received {
  const items: Received[] = [];
  if (skip(cursor, "]")) return items;
  do items.push(parseValue(cursor));
  while (skip(cursor, ","));
  if (!skip(cursor, "]")) throw syntaxError("expected separator in list");
  return items;
}

function parseNumber(token: string): Received {
  return /^-?\d{1,20}$/.test(token) ? BigInt(token) : new Encoded(token);
}

function parseString(token: string): string {
  const body = token.slice(1, -1);
  if (!/[\\\x80-\xff]/.test(body)) return body;
  const bytes = Buffer.from(body, "latin1");
  if (!isUtf8(bytes)) throw syntaxError("invalid UTF-8 sequence in string");
  const text = bytes.toString().replace(/\\(?:u([\da-fA-F]{4})|(.))/gs, (_, hex?: string, letter = "") => {
    const unit = hex === undefined ? ESCAPES[letter] : String.fromCharCode(Number.parseInt(hex, 16));
    if (unit === undefined) throw syntaxError("invalid escape sequence in string");
    return unit;
  });
  const invalid = /[\p{Surrogate}\p{Noncharacter_Code_Point}]/u.exec(text)?.[0].charCodeAt(0);
  if (invalid !== undefined) throw syntaxError(`\\u${invalid.toString(16)} is not a valid Unicode character`);
  return text;
}
