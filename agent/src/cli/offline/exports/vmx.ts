import { Refused } from "../../../parse/document/refused.ts";
import { type Guestinfo, guestinfoOf, type Setting } from "./vm-settings.ts";

const SETTING = /^\s*([^\s=#"]+)\s*=\s*(?:"([^"]*)"|([^\s"#]*))\s*(?:#.*)?$/;

/** The guestinfo of a `.vmx` file, or of some of its lines. Undefined if the text is something else. */
export function readVmx(text: string, source: string): Guestinfo | undefined {
  const lines = text.split("\n").map((text, index) => ({ text, line: index + 1 }));
  const statements = lines.filter(({ text }) => !/^\s*(?:#|$)/.test(text));
  const hasVmxKey = /^[ \t]*(?:\.encoding|config\.version|virtualHW\.version|guestinfo\.[\w.]+)[ \t]*=/im.test(text);
  if (!hasVmxKey || !/^\s*[\w.:-]+\s*=/.test(statements[0]?.text ?? "")) return undefined;

  const settings = statements.map(({ text, line }): Setting => {
    const [, key, quoted, bare = ""] = SETTING.exec(text) ?? [];
    if (key !== undefined) return { key, value: unescaped(quoted ?? bare), line };
    const reason = 'expected key = "value" on one line; in a .vmx a quotation mark is |22 and a line break is |0A';
    throw new Refused({ source, line, reason });
  });
  const names = new Set(settings.flatMap(({ key, value }) => (/^displayName$/i.test(key) ? value.join() : [])));
  if (names.size > 1) throw new Refused({ source, reason: `ambiguous: it describes ${names.size} VMs; give one` });
  return guestinfoOf(settings, source);
}

/** `|` and two hexadecimal digits stand for one byte. */
function unescaped(value: string): Uint8Array {
  const pieces = value.split(/\|([\da-f]{2})/i);
  return Buffer.concat(pieces.map((piece, index) => Buffer.from(piece, index % 2 === 1 ? "hex" : "utf8")));
}
