import type { MatchedLink, Network } from "./intent.ts";

/** A link of the wanted network. */
export type WantedLink = MatchedLink & {
  /** The user's config makes this bond, bridge, VLAN or VRF. We only add to it. */
  readonly isUsers?: boolean;
};

/** The network and the name that a node should have, in no holder's terms. Each holder renders it. */
export interface Wanted extends Network<WantedLink> {
  readonly hostname?: string;
}

export const NOTHING_WANTED: Wanted = { links: [], nameservers: [], search: [], rules: [] };

export function isNothing({ hostname, links, nameservers, search, rules }: Wanted): boolean {
  return hostname === undefined && links.length + nameservers.length + search.length + rules.length === 0;
}
