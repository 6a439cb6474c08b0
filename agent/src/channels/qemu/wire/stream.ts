// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control bytes are the protocol's way to reset the parser
import { LIMITS } from "../../../model/limits.ts";
import type { Received } from "./json.ts";
import { afterByte, type NumberPart } from "./number.ts";
import { parseTokens } from "./parse.ts";
import { excerpt, ProtocolError, syntaxError } from "./protocol-error.ts";

/** As in qemu-ga. */
const MAX_DEPTH = 1024;
/** A megabyte of `{},` would take a hundred to hold once parsed. No command needs more than a few dozen tokens. */
const MAX_TOKENS = 100_000;
const BYTES_PER_TOKEN = 64;

/** What may follow the first byte of a token. Each pattern matches the empty text too. */
const RUNS = {
  '"': /[^"\\\x00-\x1f\xfe\xff]*/y,
  "'": /[^'\\\x00-\x1f\xfe\xff]*/y,
  keyword: /[a-z]*/y,
  space: /[ \t\r\n]*/y,
  /** After a stray byte, all up to the next punctuation or control byte belongs to the same mistake. */
  garbage: /[^[\]{}:,\x00-\x08\x0a-\x1f\xfe\xff]*/y,
} as const;

/** `bytes` is roughly the memory that `value` takes. */
export type Emit = (value: Received | ProtocolError, bytes: number) => void;

/**
 * Cuts the host's byte stream into JSON values, wherever its writes happen to end. Text holds a byte in each
 * character. Time is linear in the input, and no more than one request's limit is kept.
 */
export class RequestStream {
  readonly #emit: Emit;
  #tokens: string[] = [];
  #braces = 0;
  #brackets = 0;
  #bytes = 0;
  /** Set once a request was refused for its size. Its rest is followed to the end, but not kept. */
  #refused = false;
  /** The kind of run under way, and the text of its token so far. */
  #run: keyof typeof RUNS | "number" | undefined;
  #numberPart: NumberPart = "sign";
  #token = "";
  #afterBackslash = false;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  /** True between requests. */
  get idle(): boolean {
    return this.#bytes === 0 && this.#run === undefined;
  }

  /** Forgets a partial request. */
  reset(): void {
    this.#tokens = [];
    this.#braces = 0;
    this.#brackets = 0;
    this.#bytes = 0;
    this.#refused = false;
    this.#run = undefined;
    this.#token = "";
    this.#afterBackslash = false;
  }

  write(text: string): void {
    let at = 0;
    while (at < text.length) {
      if (this.#run === undefined) this.#start(text.charAt(at++));
      else if (this.#afterBackslash) this.#continueString(text.charAt(at++));
      else if (this.#run === "number") at = this.#continueNumber(text, at);
      else at = this.#continueRun(this.#run, text, at);
    }
    if (this.#run === "space") this.#run = undefined;
  }

  #start(byte: string): void {
    if (byte === " " || byte === "\n" || byte === "\r" || byte === "\t") {
      if (this.#bytes > 0) this.#count(1);
      this.#run = "space";
      return;
    }
    this.#append(byte);
    if (byte === '"' || byte === "'") this.#run = byte;
    else if ("{}[]:,".includes(byte)) this.#endPunctuation(byte);
    else if (byte >= "a" && byte <= "z") this.#run = "keyword";
    else if (byte === "-" || (byte >= "0" && byte <= "9")) {
      this.#run = "number";
      this.#numberPart = byte === "-" ? "sign" : byte === "0" ? "zero" : "whole";
    } else this.#stray(byte);
  }

  #continueNumber(text: string, start: number): number {
    for (let at = start; at < text.length; at++) {
      const next = afterByte(this.#numberPart, text.charAt(at));
      if (next === "end") {
        this.#append(text.slice(start, at));
        this.#endToken();
        return at;
      }
      if (next === "stray") {
        this.#append(text.slice(start, at + 1));
        this.#stray(text.charAt(at));
        return at + 1;
      }
      this.#numberPart = next;
    }
    this.#append(text.slice(start));
    return text.length;
  }

  #continueRun(run: keyof typeof RUNS, text: string, start: number): number {
    const pattern = RUNS[run];
    pattern.lastIndex = start;
    pattern.test(text);
    const end = pattern.lastIndex;
    const isToken = run !== "space" && run !== "garbage";
    if (isToken) this.#append(text.slice(start, end));
    else if (this.#bytes > 0) this.#count(end - start);
    if (end === text.length) return end;

    if (run === '"' || run === "'") {
      this.#continueString(text.charAt(end));
      return end + 1;
    }
    if (isToken) this.#endToken();
    else this.#run = undefined;
    return end;
  }

  /** Takes a byte that ended a string's plain run, or one that follows a backslash. */
  #continueString(byte: string): void {
    this.#append(byte);
    if (byte < " " || byte >= "\xfe") this.#stray(byte);
    else if (this.#afterBackslash) this.#afterBackslash = false;
    else if (byte === "\\") this.#afterBackslash = true;
    else this.#endToken();
  }

  #append(text: string): void {
    this.#count(text.length);
    if (!this.#refused) this.#token += text;
  }

  #count(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > LIMITS.qemuRequestBytes && !this.#refused) {
      this.#refuse(`${LIMITS.qemuRequestBytes / 2 ** 20} MiB`);
    }
  }

  #refuse(limit: string): void {
    this.#refused = true;
    this.#tokens = [];
    this.#token = "";
    this.#emit(new ProtocolError(`The request exceeds the limit of ${limit}`), 0);
  }

  #endPunctuation(byte: string): void {
    if (byte === "{") this.#braces++;
    else if (byte === "}") this.#braces--;
    else if (byte === "[") this.#brackets++;
    else if (byte === "]") this.#brackets--;
    if (this.#braces + this.#brackets > MAX_DEPTH && !this.#refused) {
      this.#finish(new ProtocolError("JSON nesting depth limit exceeded"));
    } else this.#endToken();
  }

  #endToken(): void {
    if (!this.#refused && this.#tokens.push(this.#token) > MAX_TOKENS) this.#refuse(`${MAX_TOKENS} JSON tokens`);
    this.#run = undefined;
    this.#token = "";
    const unclosed = this.#braces >= 0 && this.#brackets >= 0 && this.#braces + this.#brackets > 0;
    if (unclosed) return;
    if (this.#refused) this.reset();
    else this.#finish(parseTokens(this.#tokens));
  }

  #stray(byte: string): void {
    // qemu-ga prints the token as a C string, which ends at a NUL.
    const token = excerpt(this.#token || byte).replace("\0", "");
    this.#finish(syntaxError(`stray '${Buffer.from(token, "latin1").toString()}'`));
    this.#run = "garbage";
  }

  #finish(value: Received | ProtocolError): void {
    const bytes = this.#bytes + this.#tokens.length * BYTES_PER_TOKEN;
    this.reset();
    this.#emit(value, bytes);
  }
}
