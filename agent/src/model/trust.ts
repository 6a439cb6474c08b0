import type { Intent } from "./intent.ts";
import type { SourceKind } from "./source-kinds.ts";
import { traitsOf } from "./source-kinds.ts";

// Pods can write guestinfo, and tenants their own disks. On a member, such a source has to prove itself.

/** A digest for each key or file of a source. It shows a change without keeping the value. */
export type Digests = Readonly<Record<string, string>>;
export type DigestsByKind = { readonly [Kind in SourceKind]?: Digests };

/** Where a find came from, as far as trust goes. */
export interface Provenance {
  readonly kind: SourceKind;
  /** For a disk: what the host tells it from other disks by. */
  readonly device?: string;
  /** For a source that pods can write. */
  readonly digests?: Digests;
}

/** What a member's record said of its sources when this boot began. */
export interface Trust {
  /** The source on record. */
  readonly recorded?: Provenance;
  /** The name that the metadata gave last. */
  readonly offeredName?: string;
  /** What the sources that pods can write held when the last pod had stopped. */
  readonly atShutdown?: DigestsByKind;
}

type Naming = Pick<Intent, "hostname" | "isNamedByUserData">;

/** True if no pod and no tenant can have written what was found. `read` is what it says. */
export function isProven({ recorded, offeredName, atShutdown }: Trust, found: Provenance, read?: Naming): boolean {
  const { writer } = traitsOf(found.kind);
  if (writer === "host") return true;
  const onRecord = recorded?.kind === found.kind ? recorded : undefined;
  if (writer === "tenant") return found.device !== undefined && found.device === onRecord?.device;
  if (found.digests === undefined) return false;

  // Each key is as on record, or has changed while the machine was off.
  const [now, known, before] = [found.digests, onRecord?.digests ?? {}, atShutdown?.[found.kind]];
  // Of the user data a member takes only a name, and redaction blanks it.
  const takesName = read?.isNamedByUserData === true && read.hostname !== offeredName;
  const matters = (key: string) => key !== "user-data" || takesName;
  return Object.keys({ ...known, ...now })
    .filter(matters)
    .every((key) => now[key] === known[key] || (before !== undefined && now[key] !== before[key]));
}

/** Whether a search stops at this find. At the source on record it always does: the record may stand in for it. */
export function mayEndSearch(trust: Trust, found: Provenance, read?: Naming): boolean {
  const { recorded } = trust;
  return isProven(trust, found, read) || (recorded?.kind === found.kind && recorded.device === undefined);
}
