import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { join } from "node:path";
import { matchLinks } from "../../agent/src/match/match-links.ts";
import { intentJson } from "../../agent/src/model/intent-json.ts";
import { describeRefusal } from "../../agent/src/model/result.ts";
import { parseMetadata } from "../../agent/src/parse/index.ts";
import { decodeValue } from "../../agent/src/sources/decode.ts";
import { accepted } from "./planning.ts";

// What the parser's tests share: from text to its meaning, in this process.

const keyFiles = globSync(join(import.meta.dirname, "../../agent/src/parse/**/keys.ts")).sort();

/** The lists of keys of every dialect, by their exported names. */
export const KEY_TABLES = Object.assign({}, ...(await Promise.all(keyFiles.map((path) => import(path)))));

/** `input` is one document of any dialect, or files by name. Without `nics`, they are as the metadata describes. */
export function interpret(input, nics?) {
  const given = typeof input === "string" || input instanceof Uint8Array ? { document: input } : input;
  const files = Object.fromEntries(Object.entries(given).map(([name, text]) => [name, Buffer.from(text)]));
  const parsed = parseMetadata({ kind: "cdrom", origin: "in", files }, decodeValue);
  return parsed.ok ? matchLinks(parsed.value, nics) : parsed;
}

/** What `inspect --json` prints. */
export function meaningOf(input, nics?) {
  return JSON.parse(JSON.stringify(intentJson(accepted(interpret(input, nics)))));
}

export function refusalOf(input, nics?): string {
  const result = interpret(input, nics);
  assert.ok(!result.ok, "the input was accepted");
  return describeRefusal(result.refusal);
}

/** A version 2 config whose only link, eth0, has these lines. The first is line 4. */
export function eth0With(...lines: string[]): string {
  return `version: 2\nethernets:\n  eth0:\n${lines.map((line) => `    ${line}\n`).join("")}`;
}

/** A version 1 config with these entries. The first is line 3. */
export function v1With(...entries: string[]): string {
  return `version: 1\nconfig:\n${entries.map((entry) => `- {${entry}}\n`).join("")}`;
}

/** A link's routes, in the words of `ip route`. */
export function routesOf({ routes }): string[] {
  return routes.map(({ to, ...rest }) =>
    [to, ...Object.entries(rest).flatMap(([key, value]) => (value === null ? [] : [key, value]))].join(" "),
  );
}
