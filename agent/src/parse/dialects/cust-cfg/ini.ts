import { LIMITS } from "../../../model/limits.ts";
import { type Field, fail, type Input, warn } from "../../document/field.ts";
import type { Branch } from "../../document/tree.ts";

type Entries = Map<string, Branch>;

/** Two nodes for each line that has a key and a value. */
const MAX_LINES = LIMITS.yamlNodes / 2;

/**
 * The sections of a cust.cfg, by their names in capitals. `KEY|2 = VALUE` becomes the entry `2` of a map under `KEY`.
 * A secret is dropped here, so that no later message can show it.
 */
export function readIni(text: string, input: Input): Map<string, Field> {
  const sections = new Map<string, Field & { readonly value: Entries }>();
  const lines = text.split("\n", MAX_LINES + 1);
  if (lines.length > MAX_LINES) fail({ value: "", line: MAX_LINES, input }, "it is past the limit of 50,000 lines");
  let section: (Field & { readonly value: Entries }) | undefined;
  for (const [index, written] of lines.entries()) {
    const statement = written.trim();
    const here: Field = { value: "", line: index + 1, input };
    if (/^(?:$|[#;])/.test(statement)) continue;
    const header = /^\[([^\]]{1,64})\]\s*(?:#.*)?$/.exec(statement)?.[1]?.trim().toUpperCase();
    if (header !== undefined) {
      section = sections.get(header) ?? { ...here, key: header, value: new Map() };
      sections.set(header, section);
    } else if (section === undefined) {
      fail(here, "expected a section such as [NETWORK]");
    } else if (statement.startsWith("-") || (section.key === "PASSWORD" && !statement.startsWith("["))) {
      if (/^-?PASS\s*=\s*\S/i.test(statement)) warn(here, "the password is ignored: Talos has no login");
    } else {
      addEntry(section, statement, here);
    }
  }
  return sections;
}

function addEntry(section: Field & { readonly value: Entries }, statement: string, here: Field): void {
  const equals = statement.indexOf("=");
  if (equals < 1) fail(here, "expected KEY = VALUE or a [SECTION]");
  const key = statement.slice(0, equals).trim();
  const value = statement
    .slice(equals + 1)
    .trim()
    .replace(/^(["'])([^"']*)\1$/, "$2");
  const at = { ...here, parent: section, key };
  const [name = "", number] = key.split("|", 2).map((part) => part.trim());
  let entries = section.value;
  if (number !== undefined) {
    if (!/^\d{1,6}$/.test(number)) fail(at, "expected a number after the bar");
    const numbered = entries.get(name) ?? { value: new Map(), line: here.line };
    if (!(numbered.value instanceof Map)) fail(at, `this key is on line ${numbered.line} too, without a number`);
    entries.set(name, numbered);
    entries = numbered.value;
  }
  const entryKey = number === undefined ? name : String(Number(number));
  const earlier = entries.get(entryKey);
  if (earlier && earlier.value !== value)
    fail(at, `this key is a duplicate of line ${earlier.line}, with another value`);
  entries.set(entryKey, { value, line: here.line });
}
