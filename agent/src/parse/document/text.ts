import { accept, type Result, refuse } from "../../model/result.ts";

/** Reads UTF-8 or UTF-16, with or without a byte order mark, and makes every line end in a line feed alone. */
export function decodeText(bytes: Uint8Array, source: string): Result<string> {
  const text = decodeUnicode(bytes);
  return text === undefined ? refuse({ source, reason: "the text is neither UTF-8 nor UTF-16" }) : finish(text, source);
}

/**
 * Like `decodeText`, for files in which only ASCII has a meaning. A comment in a Windows code page does no harm there,
 * and the invisible characters that come with text copied from a web page can be taken for what they look like.
 */
export function decodeMetadataText(bytes: Uint8Array, source: string): Result<string> {
  const text = (decodeUnicode(bytes) ?? decodeLatin1(bytes))
    .replace(/[\u00a0\u2000-\u200a\u202f\u205f\u3000]/g, " ")
    .replace(/[\u200b\u200e\u200f\u2060\ufeff]/g, "");
  const finished = finish(text, source);
  return finished.ok ? accept(finished.value.replace(/(?<![ \t])[ \t]+$/gm, "")) : finished;
}

function finish(text: string, source: string): Result<string> {
  // Block devices and C strings pad with NULs, and DOS tools end a file with Ctrl-Z.
  let end = text.length;
  while (text[end - 1] === "\0" || text[end - 1] === "\x1a") end--;
  const body = text.slice(0, end).replace(/\r+\n?/g, (run) => (run.endsWith("\n") ? "\n" : "\n".repeat(run.length)));
  return body.includes("\0") ? refuse({ source, reason: "this is binary data, not text" }) : accept(body);
}

function decodeUnicode(bytes: Uint8Array): string | undefined {
  const [first, second] = bytes;
  try {
    if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0 && bytes.length % 2 === 0)) {
      return new TextDecoder("utf-16le", { fatal: true }).decode(bytes);
    }
    if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0 && bytes.length % 2 === 0)) {
      // Node has a big-endian decoder only when it is built with full ICU.
      return new TextDecoder("utf-16le", { fatal: true }).decode(bytes.map((_, at) => bytes[at ^ 1] ?? 0));
    }
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

function decodeLatin1(bytes: Uint8Array): string {
  return new TextDecoder("utf-16le").decode(Uint16Array.from(bytes));
}
