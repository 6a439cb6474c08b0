import { matchesGlob, matchesStars } from "../../model/glob.ts";
import { macName } from "../../model/link-graph.ts";
import { isPhysical, type LinkStatus, ownMac } from "../../model/snapshot.ts";
import { documentsOfKind, flagAt, textAt, type Value } from "../config/config-values.ts";
import { evaluateSelector } from "./alias-selector.ts";

/** Finds the links that the user's config means, as Talos would. */
export interface LinkResolver {
  /** The kernel names behind a name, an alias or an alternative name. A name that is none of these stands for itself. */
  byName(name: string): string[];
  bySelector(selector: Value): string[];
  /** The alias that the user's config gives a link, if any may apply. */
  aliasOf(name: string): string | undefined;
}

/**
 * An alias whose links cannot be told yet stands for all that it `may` mean, or only for those that it `must`. The
 * first keeps us off a NIC that may be the user's, and the second keeps us from giving up one that is ours.
 */
export function linkResolver(
  documents: readonly Value[],
  links: readonly LinkStatus[],
  certainty: "may" | "must",
): LinkResolver {
  const meanings = new Map<string, string[]>();
  const aliases = new Map<string, string>();
  for (const link of links) {
    // The user's documents may use an alias that we gave.
    if (isPhysical(link)) meanings.set(macName(ownMac(link) ?? ""), [link.name]);
    for (const name of [...link.altNames, ...(link.alias ? [link.alias] : [])]) meanings.set(name, [link.name]);
  }
  for (const document of documentsOfKind(documents, "LinkAliasConfig")) {
    const pattern = textAt(document, "name");
    const free = links.filter((link) => isPhysical(link) && !aliases.has(link.name));
    const verdicts = new Map(free.map((link) => [link, evaluateSelector(textAt(document, "selector", "match"), link)]));
    const possible = free.filter((link) => verdicts.get(link) !== false);
    // Once Talos has given the alias out, that settles an expression which we cannot evaluate.
    const given = possible.filter((link) => link.alias === pattern);
    // Talos gives an alias that selects several links to none, unless it is numbered.
    const isSure = possible.length === 1 && possible.every((link) => verdicts.get(link));
    const matched = given.length > 0 || (certainty === "must" && !isSure) ? given : possible;
    const names = matched.map((link) => link.name);
    matched.forEach((link, index) => {
      // Talos numbers the links of a `%d` alias itself; until it has, any of them may get any number.
      const alias = pattern.replace("%d", String(index));
      const shown = link.alias !== undefined && matchesGlob(pattern.replace("%d", "[0-9]*"), link.alias);
      aliases.set(link.name, shown ? (link.alias ?? alias) : alias);
      if (!shown) meanings.set(alias, names);
    });
  }
  for (const link of links) meanings.set(link.name, [link.name]);
  return {
    byName: (name) => meanings.get(name) ?? [name],
    bySelector: (selector) => links.filter(selectedBy(selector)).map((link) => link.name),
    aliasOf: (name) => aliases.get(name),
  };
}

const SELECTOR_FIELDS = [
  ["hardwareAddr", "mac"],
  ["permanentAddr", "permanentMac"],
  ["pciID", "pciId"],
  ["driver", "driver"],
  ["busPath", "busPath"],
] as const;

function selectedBy(selector: Value): (link: LinkStatus) => boolean {
  const tests = SELECTOR_FIELDS.map(([key, field]) => ({ field, pattern: textAt(selector, key) })).filter(
    ({ pattern }) => pattern !== "",
  );
  const physical = flagAt(selector, "physical");
  // Case-sensitive, as in Talos: an upper-case MAC selects nothing there, so it gives the NIC nothing either.
  return (link) =>
    (physical === undefined ? tests.length > 0 : physical === isPhysical(link)) &&
    tests.every(({ field, pattern }) => matchesStars(pattern, link[field] ?? ""));
}
