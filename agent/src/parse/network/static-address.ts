import { type Field, fail } from "../document/field.ts";
import { checkLinkAddress, prefixedOf } from "../document/values.ts";
import type { LinkDraft } from "./network.ts";

/** Adds an address whose prefix length follows its slash or stands in `mask`. None is assumed. */
export function addAddress(link: LinkDraft, address: Field, mask: Field | undefined): void {
  const { ip, prefix } = prefixedOf(address, mask);
  if (prefix === undefined) fail(address, `${ip} has no netmask or prefix length`);
  link.addresses.add(checkLinkAddress(address, `${ip}/${prefix}`));
}
