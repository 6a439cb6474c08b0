import { Refused } from "../../../parse/document/refused.ts";

/** A VM's guestinfo, by the key in lower case and without `guestinfo.`. */
export type Guestinfo = Map<string, Uint8Array>;

export interface Setting {
  readonly key: string;
  readonly value: Uint8Array;
  readonly line: number;
}

/** VMware ignores the letter case of a key. */
export function isGuestinfoKey(key: string): boolean {
  return /^guestinfo\.[\w.-]{1,128}$/i.test(key);
}

export function guestinfoOf(settings: readonly Setting[], source: string): Guestinfo {
  const guestinfo: Guestinfo = new Map();
  for (const { key, value, line } of settings.filter(({ key }) => isGuestinfoKey(key))) {
    const name = key.toLowerCase().slice("guestinfo.".length);
    const earlier = guestinfo.get(name);
    if (earlier !== undefined && Buffer.compare(earlier, value) !== 0) {
      throw new Refused({ source, line, field: key, reason: "ambiguous: it is set twice, with different values" });
    }
    guestinfo.set(name, value);
  }
  return guestinfo;
}
