import { listSome, quoteName } from "../../../model/quote.ts";
import { emptyNotes, type Field, itemsOf, readDocument } from "../../../parse/document/field.ts";
import { Refused } from "../../../parse/document/refused.ts";
import { fieldAt, textAt } from "../fields.ts";
import { type Guestinfo, guestinfoOf, isGuestinfoKey, type Setting } from "./vm-settings.ts";

/** The guestinfo in the output of `govc vm.info -json`. Undefined if the text is something else. */
export function readGovcJson(text: string, source: string): Guestinfo | undefined {
  if (!/^\s*\{\s*"virtualMachines"/i.test(text)) return undefined;
  const machines = itemsOf(fieldAt(readDocument(text, { source, notes: emptyNotes() }), "virtualMachines"));
  const nameOf = (machine: Field) => textAt(machine, "name") ?? textAt(machine, "summary", "config", "name") ?? "";
  requireOneVm(machines.map(nameOf), source);
  const settings = itemsOf(fieldAt(machines[0], "config", "extraConfig")).map((item) => ({
    key: textAt(item, "key") ?? "",
    value: Buffer.from(textAt(item, "value") ?? ""),
    line: item.line,
  }));
  return guestinfoOf(settings, source);
}

/** The guestinfo in the output of `govc vm.info -e`. Undefined if the text is something else. */
export function readGovcText(text: string, source: string): Guestinfo | undefined {
  const headings = [...text.matchAll(/^( *)Name: +(.*)\n+\1 {2}(?:Path|UUID|ExtraConfig):/gm)];
  const margin = headings[0]?.[1];
  if (margin === undefined) return undefined;
  requireOneVm(
    headings.map(([, , name = ""]) => name),
    source,
  );
  const lines = text.split("\n").map((line) => (line.startsWith(margin) ? line.slice(margin.length) : line));
  const start = lines.indexOf("  ExtraConfig:");
  if (start < 0) throw new Refused({ source, reason: "it lists no ExtraConfig: run govc vm.info with -e" });

  const settings: Setting[] = [];
  for (let at = start + 1; at < lines.length; at++) {
    const [, key = "", first = ""] = /^ {4}(\S+):(?: +(.*))?$/.exec(lines[at] ?? "") ?? [];
    if (!isGuestinfoKey(key)) continue;
    const rest = continuationOf(first, lines.slice(at + 1));
    if (rest === undefined) {
      const reason = "ambiguous: govc's text does not show where a value of several lines ends; run it with -json";
      throw new Refused({ source, line: at + 1, field: key, reason });
    }
    settings.push({ key, value: Buffer.from([first, ...rest].join("\n")), line: at + 1 });
    at += rest.length;
  }
  return guestinfoOf(settings, source);
}

/** The next setting or section, as no line of a metadata file would look. */
const SURE_END = /^(?: {4}(?:guestinfo\.\S+:(?: |$)|(?:nvram|[a-z][\w:]*\.[a-z]\S*): {2,}\S)| {2}ToolsConfigInfo:$)/i;
/** govc puts two or more spaces after a key, and so may a line of YAML. A key without a value may be either, too. */
const POSSIBLE_END = /^ {4}(?:\S+: {2,}\S|[a-z][\w:]*\.[a-z]\S*:$)/i;

/** The further lines of a value, which govc prints as they are. Undefined if their end is in doubt. */
function continuationOf(first: string, following: readonly string[]): string[] | undefined {
  const upTo = (isEnd: (line: string) => boolean) => {
    const end = following.findIndex(isEnd);
    return following.slice(0, end < 0 ? undefined : end);
  };
  // Base64 may be wrapped, but is never indented.
  if (/^[\w+/][\w+/=-]*$/.test(first)) return upTo((line) => line.startsWith(" "));
  const lines = upTo((line) => SURE_END.test(line));
  const doubt = lines.findIndex((line) => POSSIBLE_END.test(line));
  if (doubt < 0) return lines;
  return doubt === 0 && !/[:{[,]$/.test(first) ? [] : undefined;
}

function requireOneVm(names: readonly string[], source: string): void {
  if (names.length === 0) throw new Refused({ source, reason: "govc found no VM of that name" });
  if (names.length === 1) return;
  const reason = `ambiguous: it describes ${names.length} VMs (${listSome(names.map(quoteName))}); give one`;
  throw new Refused({ source, reason });
}
