import { isPair, isScalar, LineCounter, parseDocument, visit } from "yaml";
import { bytesToText } from "../../../model/text.ts";
import { Refused } from "../../../parse/document/refused.ts";
import type { MetadataFile } from "../../../parse/metadata-file.ts";

/** The paths, as keys joined by `/`, at which Talos decodes a number or a boolean. */
export interface TypedPaths {
  readonly numbers: RegExp;
  readonly booleans: RegExp;
}

/** Refuses what the agent's lenient parser takes and Talos's does not: a repeated key, or `"1500"` for a number. */
export function requireTypes({ bytes, input: { source } }: MetadataFile, { numbers, booleans }: TypedPaths): void {
  const lineCounter = new LineCounter();
  const stop = (offset: number, reason: string) => {
    throw new Refused({ source, line: lineCounter.linePos(offset).line, reason });
  };
  const document = parseDocument(bytesToText(bytes), { lineCounter, uniqueKeys: false, logLevel: "silent" });
  visit(document, {
    Map(_, { items }) {
      const seen = new Set<unknown>();
      for (const { key } of items) {
        if (!isScalar(key)) continue;
        if (seen.has(key.value)) stop(key.range?.[0] ?? 0, "Talos takes no key twice");
        seen.add(key.value);
      }
    },
    Scalar(place, { value, range }, ancestors) {
      if (place !== "value" || value === null) return;
      const path = ancestors.flatMap((node) => (isPair(node) ? String(node.key) : [])).join("/");
      const isBoolean = typeof value === "boolean" || /^(?:y|yes|on|n|no|off)$/i.test(String(value));
      if (numbers.test(path) && typeof value !== "number") stop(range?.[0] ?? 0, "Talos needs a bare number here");
      if (booleans.test(path) && !isBoolean) stop(range?.[0] ?? 0, "Talos needs a bare true or false here");
    },
  });
}
