import { parseIp } from "../../model/address.ts";
import { type Field, fail } from "../document/field.ts";
import { isList, type Tree } from "../document/tree.ts";
import { hasFamily, type LinkDraft } from "./network.ts";

/**
 * Refuses an unknown key that holds an address where no address is left without it, such as `ip:` in place of
 * `addresses:`. With only a warning, the metadata would read as "no address wanted", and the node would lose its own.
 */
export function checkUnknownKeys(unknownKeys: readonly Field[], links: readonly LinkDraft[]): void {
  const bare = links.filter((link) => !hasFamily(link, 4) && !hasFamily(link, 6));
  const bareEntries = new Set(bare.map(({ at }) => at));
  const isInBareLink = ({ parent }: Field): boolean =>
    parent !== undefined && (bareEntries.has(parent) || isInBareLink(parent));
  for (const key of unknownKeys) {
    if ((bare.length === links.length || isInBareLink(key)) && holdsAddress(key.value)) {
      fail(key, "unknown key; it holds an address, and without it a link would get none");
    }
  }
}

function holdsAddress(tree: Tree): boolean {
  if (typeof tree === "string") return parseIp(tree.trim().split(/[\s,/]/, 1)[0] ?? "") !== undefined;
  return (isList(tree) ? tree : [...tree.values()]).some(({ value }) => holdsAddress(value));
}
