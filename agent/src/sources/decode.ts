import { errorCode } from "../model/error.ts";
import type { StoredEncoding } from "../model/metadata.ts";
import { quote } from "../model/quote.ts";
import { accept, type Result, refuse } from "../model/result.ts";
import { trimmedText } from "./text.ts";

// No message here quotes the value: it may be a machine config.

type Encoding = "plain" | "base64" | "gzip" | "gzip+base64";

const NOT_BASE64 = /[^A-Za-z0-9+/_=\s-]/;
const SAMPLE_CHARACTERS = 4096;
/** Base64 with wrapped lines, saved as UTF-16, is about three times its content. */
export const MAX_ENCODING_GROWTH = 3;

/**
 * Removes a value's transport encoding. With no `encoding`, or a blank one, base64 and gzip are recognised by their
 * content. `limit` bounds the decoded size.
 */
export function decodeValue(
  value: Uint8Array,
  encoding: string | undefined,
  source: string,
  limit: number,
): Result<Uint8Array> {
  if (value.length > limit * MAX_ENCODING_GROWTH) return tooLarge(source, limit);
  const name = (encoding ?? "").replace(/["'\0]/g, "").trim();
  const declared = parseEncoding(name);
  if (isGzip(value) || declared === "plain") return inflateIfGzip(value, source, limit);
  const text = withoutQuotes(trimmedText(value));
  if (declared === undefined) {
    if (!looksLikeBase64(text)) return inflateIfGzip(value, source, limit);
    if (name !== "") return refuse({ source, reason: `unknown encoding ${quote(name)}; use base64 or gzip+base64` });
  }
  const decoded = decodeBase64(text, source, declared !== undefined);
  if (!decoded.ok) return decoded;
  if (declared?.startsWith("gzip") && decoded.value.length > 0 && !isGzip(decoded.value)) {
    return refuse({ source, reason: `the encoding is ${quote(name)}, but the data is not gzip; use base64` });
  }
  return inflateIfGzip(decoded.value, source, limit);
}

/** How a value that is not plain text is stored. `loose base64` has spaces, quotation marks or the URL-safe alphabet. */
export function encodingOf(stored: Uint8Array): StoredEncoding {
  if (isGzip(stored)) return "gzip";
  const text = Buffer.from(stored).toString("latin1");
  if (/^\W*H4sI/.test(text)) return "gzip+base64";
  return /[^A-Za-z0-9+/=\r\n]/.test(text) ? "loose base64" : "base64";
}

export function isGzip(bytes: Uint8Array): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

export function inflateIfGzip(bytes: Uint8Array, source: string, limit: number): Result<Uint8Array> {
  if (!isGzip(bytes)) return bytes.length > limit ? tooLarge(source, limit) : accept(bytes);
  try {
    return accept(process.getBuiltinModule("node:zlib").gunzipSync(bytes, { maxOutputLength: limit }));
  } catch (error) {
    const code = errorCode(error);
    if (code === "ERR_BUFFER_TOO_LARGE") {
      return refuse({
        source,
        reason: `the gzip data expands past the limit of ${describeSize(limit)}`,
        code: "too-large",
      });
    }
    return refuse({ source, reason: describeGzipFailure(code) });
  }
}

export function describeGzipFailure(code: unknown): string {
  return code === "Z_BUF_ERROR" ? "the gzip data is incomplete: it was cut short" : "the gzip data is damaged";
}

export function tooLarge(source: string, limit: number): Result<never> {
  return refuse({ source, reason: `it is larger than the limit of ${describeSize(limit)}`, code: "too-large" });
}

/** The start of what a value would decode to, even if the rest is damaged or too large. */
export function peekValue(value: Uint8Array): string {
  const sample = value.subarray(0, SAMPLE_CHARACTERS);
  const text = withoutQuotes(trimmedText(sample));
  const bytes = /^[A-Za-z0-9+/]{16}/.test(text) ? Buffer.from(text, "base64") : sample;
  if (!isGzip(bytes)) return trimmedText(bytes);
  const zlib = process.getBuiltinModule("node:zlib");
  try {
    return trimmedText(
      zlib.gunzipSync(bytes.subarray(0, 512), { finishFlush: zlib.constants.Z_SYNC_FLUSH }).subarray(0, 256),
    );
  } catch {
    return "";
  }
}

export function describeSize(bytes: number): string {
  const mib = bytes / 2 ** 20;
  return Number.isInteger(mib) ? `${mib} MiB` : `${bytes} bytes`;
}

function parseEncoding(name: string): Encoding | undefined {
  const words = name.toLowerCase().split(/[\s+,_-]+/);
  if (words.every((word) => /^(none|plain|text|raw)$/.test(word))) return "plain";
  if (!words.every((word) => /^(base64|b64|gzip|gz)$/.test(word))) return undefined;
  if (!words.some((word) => word.startsWith("gz"))) return "base64";
  return words.length === 1 ? "gzip" : "gzip+base64";
}

function withoutQuotes(text: string): string {
  return /^["']/.test(text) && text.at(-1) === text[0] ? text.slice(1, -1) : text;
}

/** A YAML or JSON document has a colon, which base64 lacks. A lone word, such as `disabled`, decodes to no text. */
function looksLikeBase64(text: string): boolean {
  if (text.length < 8 || NOT_BASE64.test(text)) return false;
  const sample = Buffer.from(text.slice(0, SAMPLE_CHARACTERS), "base64");
  // The sample may end inside a character. Text in a legacy code page has a few bytes that are not UTF-8.
  const decoded = trimmedText(sample.subarray(0, -3));
  return (
    isGzip(sample) ||
    decoded.replace(/[\p{Cc}\ufffd]/gu, (odd) => (/\s/.test(odd) ? odd : "")).length > decoded.length * 0.9
  );
}

function decodeBase64(text: string, source: string, isDeclared: boolean): Result<Uint8Array> {
  const strayAt = text.search(NOT_BASE64);
  if (strayAt >= 0) {
    const advice = isDeclared ? "; if it is plain text, remove its encoding key" : "";
    return refuse({ source, reason: `it is not base64: character ${strayAt + 1} is outside that alphabet${advice}` });
  }
  const compact = text.replace(/\s+/g, "");
  const paddingAt = compact.indexOf("=");
  if (paddingAt >= 0 && !/^={1,2}$/.test(compact.slice(paddingAt))) {
    return refuse({ source, reason: "the base64 data goes on after its padding; encode the document in one piece" });
  }
  const bytes = Buffer.from(compact, "base64");
  // Half a YAML document often parses, so a lost end must not pass for omitted padding. gzip has its own check.
  if (compact.length % 4 !== 0 && paddingAt < 0 && !isGzip(bytes)) {
    const reason = `the base64 data is cut short or lacks its padding: ${compact.length} characters, no multiple of 4`;
    return refuse({ source, reason });
  }
  return accept(bytes);
}
