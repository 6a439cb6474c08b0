import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";

/** The agent's one text decoding: UTF-8, or UTF-16 by its byte order mark. An invalid byte becomes U+FFFD. */
export function bytesToText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes, "utf-8");
}

/** A machine config keeps its UTF-8 byte order mark, as it is written back with the user's bytes unchanged. */
export function configText(bytes: Uint8Array): string {
  const hasMark = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf;
  return (hasMark ? "\uFEFF" : "") + bytesToText(bytes);
}

/**
 * The text as an editor shows it, for files in which only ASCII has a meaning. Firmware pads with NULs, DOS tools end a
 * file with Ctrl-Z, and text copied from a web page brings odd spaces and invisible characters.
 */
export function visibleText(bytes: Uint8Array): string {
  return bytesToText(bytes)
    .replaceAll("\0", "")
    .replaceAll("\x1a", "")
    .replace(/[\u200b\u200e\u200f\u2060\ufeff]/g, "")
    .replace(/[\u00a0\u2000-\u200a\u202f\u205f\u3000]/g, " ");
}
