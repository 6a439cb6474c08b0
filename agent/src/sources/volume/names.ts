import { AgentError } from "../../model/error.ts";
import { quote } from "../../model/quote.ts";
import type { Entry } from "./image/volume.ts";

/** Plain ISO9660 has neither lower case nor `-`. */
function fold(name: string): string {
  return name.trim().toLowerCase().replaceAll("-", "_");
}

/** True for `NETWORK_` and `NETWOR~1` as 8.3 forms of `network-config`, and `META_DAT.JSO` of `meta_data.json`. */
function isShortFormOf(short: string, wanted: string): boolean {
  const [stem = "", extension = ""] = fold(short).split(".");
  const [wantedStem = "", wantedExtension = ""] = fold(wanted).split(".");
  const isSameStem = stem === wantedStem.slice(0, 8) || stem === `${wantedStem.slice(0, 6)}~1`;
  return isSameStem && extension === wantedExtension.slice(0, 3);
}

/** The entry that stands for `wanted`, in any letter case. The exact name beats the others. */
export function findEntry<Kind extends Entry["kind"]>(
  entries: readonly Entry[],
  kind: Kind,
  wanted: string,
): Extract<Entry, { kind: Kind }> | undefined {
  const candidates = entries.filter((entry): entry is Extract<Entry, { kind: Kind }> => entry.kind === kind);
  const tests = [
    (entry: Entry) => entry.name === wanted,
    (entry: Entry) => fold(entry.name) === fold(wanted),
    (entry: Entry) => entry.shortened && isShortFormOf(entry.name, wanted),
  ];
  for (const test of tests) {
    const [match, rival] = candidates.filter(test);
    if (match !== undefined && rival !== undefined) {
      throw new AgentError(
        "refused",
        `ambiguous: both ${quote(match.name)} and ${quote(rival.name)} could be ${wanted}`,
      );
    }
    if (match !== undefined) return match;
  }
  return undefined;
}

/** A file that was probably meant as `wanted`: an editor added an extension, or the dash is missing. */
export function findMisnamed(entries: readonly Entry[], wanted: string): Entry | undefined {
  const bare = (name: string) => fold(name).replaceAll("_", "");
  return entries.find((entry) => bare(entry.name).replace(/\.(txt|ya?ml|json|cfg)$/, "") === bare(wanted));
}
