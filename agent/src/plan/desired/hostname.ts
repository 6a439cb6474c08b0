import type { Settings } from "../../model/settings.ts";
import { isStableName } from "../machine.ts";
import type { NodeRecord } from "../record/record.ts";

export interface Naming {
  readonly policy: Settings["hostname"];
  readonly record: NodeRecord;
  /** The name that the metadata gives, or gave last. */
  readonly offered?: string;
  /** The name that is ours in the running config. */
  readonly written?: string;
  /** Other names that have been ours: in META, or on a clone's parent. */
  readonly held: readonly (string | undefined)[];
  /** The name that the node has now. */
  readonly shown?: string;
  /**
   * - `lost`: the node has lost the name that it joined with.
   * - `lease`: a DHCP client is about to start, and its lease may bring another name.
   * - `address`: the node is about to lose the address that may have given it its name.
   */
  readonly risk?: "lost" | "lease" | "address";
}

/** The name that we hold for the node. Undefined if its name is left to Talos. */
export function wantedName({ policy, record, offered, written, held, shown, risk }: Naming): string | undefined {
  const recorded = record.wanted.hostname;
  const { member, standing } = record;
  if (policy === "always" && offered !== undefined) return offered;
  if (member === undefined) {
    if (policy === "never") return written === undefined ? undefined : recorded;
    return (standing === "new" ? offered : undefined) ?? recorded;
  }

  // A renamed node joins Kubernetes as a new one, so a member gets no name but the one that it joined with.
  const joined = member.hostname;
  const mayChange = (name: string) => (risk === "address" ? !isStableName(name) : risk !== undefined);
  if (joined === undefined) return recorded ?? (shown && mayChange(shown) && policy !== "never" ? shown : undefined);
  if ([recorded, written, ...held].includes(joined)) return joined;
  if (policy === "never") return undefined;
  // While another name of ours is in force, nothing shows which name Talos would give without it.
  const isHidden = written !== undefined;
  const isAtRisk = member.isUsersName || isHidden || mayChange(joined);
  return isAtRisk || joined === offered ? joined : undefined;
}
