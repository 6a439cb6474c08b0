import type { Ip } from "../../model/address.ts";
import { listAt, MAIN, textAt } from "../config/config-values.ts";
import type { Draft, Path } from "../ledger/edits.ts";

// Talos refuses a v1alpha1 field beside the document that replaces it, so the config's content picks the shape.

const NETWORK: Path = [MAIN, "machine", "network"];

/** The host name that a config sets, or the empty string. */
export function configuredHostname(draft: Draft): string {
  return textAt(draft.get(["HostnameConfig"]), "hostname") || textAt(draft.get(NETWORK), "hostname");
}

export function planHostname(draft: Draft, hostname: string): void {
  if (draft.get(["HostnameConfig"]) === undefined) draft.set(NETWORK, { hostname });
  else draft.set(["HostnameConfig"], { auto: "off", hostname });
}

export function planResolvers(draft: Draft, nameservers: readonly Ip[], search: readonly string[]): void {
  const network = draft.get(NETWORK);
  const resolver = draft.get(["ResolverConfig"]);
  if (nameservers.length > 0 && listAt(resolver ?? network, "nameservers").length === 0) {
    if (resolver === undefined) draft.set(NETWORK, { nameservers });
    else draft.set(["ResolverConfig"], { nameservers: nameservers.map((address) => ({ address })) });
  }
  const theirs =
    resolver === undefined ? listAt(network, "searchDomains") : listAt(resolver, "searchDomains", "domains");
  if (search.length > 0 && theirs.length === 0) {
    if (resolver === undefined) draft.set(NETWORK, { searchDomains: search });
    else draft.set(["ResolverConfig", "searchDomains"], { domains: search });
  }
}
