import * as v from "valibot";
import type { Cidr } from "../../model/address.ts";
import { ipOf, parseCidr } from "../../model/address.ts";
import { memoize } from "../../model/memoize.ts";
import { asciiJson } from "../../model/quote.ts";
import { accept, type Result, refuse } from "../../model/result.ts";
import type { MachineConfig } from "../config/config-text.ts";
import { listAt, serviceEnvironment, textAt, type Value, valueAt } from "../config/config-values.ts";
import { isShallow, type NodeRecord, recordSchema } from "../record/record.ts";
import type { Edit } from "./edits.ts";

/** An ExtensionServiceConfig that names no service: valid from Talos 1.10, and changing it restarts nothing. */
export const LEDGER_NAME = "talos-guest-agent-ledger";
const VARIABLE = "LEDGER=";
const VERSION = 2;
const OUR_KINDS = /^(?:Link|LinkAlias|DHCPv[46]|VRF|RoutingRule)Config$/;
const OUR_EMPTY_KINDS = /^(?:Hostname|Resolver)Config$/;
const OUR_PLACES =
  /^(?:(?:Hostname|Resolver|KubeNode)Config|v1alpha1 machine (?:network|nodeLabels|kubelet nodeIP)) |^v1alpha1 cluster etcd advertisedSubnets$/;

/** The part of the record that a ledger copies. The rest changes too often to write the config for it. */
export type LedgerRecord = Pick<NodeRecord, (typeof COPIED)[number]>;
const COPIED = [
  "uuid",
  "nics",
  "source",
  "device",
  "wanted",
  "offeredName",
  "leftAlone",
  "beside",
  "pins",
  "kept",
  "addedClients",
  "keepsPin",
  "defaultIdentities",
  "outranking",
] as const;

export function ledgerRecordOf(record: NodeRecord): LedgerRecord {
  return Object.fromEntries(COPIED.map((key) => [key, record[key]])) as LedgerRecord;
}

/** The record that a ledger stands in for. Only the mode `apply` writes one. */
export function recordIn(ledger: Ledger): NodeRecord {
  return { ...ledgerRecordOf(ledger), mode: "apply" };
}

/** A copy of the node's record in the machine config, with the changes that we made to that config. */
export interface Ledger extends LedgerRecord {
  readonly edits: readonly Edit[];
  /** What the user has edited or deleted of ours. It stays so until they undo that. */
  readonly takenOver?: readonly Edit[];
  /** Addresses that the user took out of an entry which has since become ours again. */
  readonly deletedAddresses?: readonly Cidr[];
}

function editsSchema(): v.GenericSchema<unknown, Pick<Ledger, "edits" | "takenOver" | "deletedAddresses">> {
  const path = v.tupleWithRest([v.string()], v.string());
  const fields = v.record(v.string(), v.unknown());
  const edits = v.array(
    v.variant("op", [
      v.object({ op: v.literal("create"), path, wasNull: v.optional(v.boolean()) }),
      v.object({ op: v.literal("set"), path, value: fields, was: v.optional(fields) }),
      v.object({ op: v.literal("append"), path, value: fields }),
      v.object({ op: v.literal("document"), value: fields }),
    ]),
  );
  return v.object({ edits, takenOver: v.optional(edits), deletedAddresses: v.optional(v.array(v.string())) });
}

/** The config's ledger, if it has one. One that cannot be read stops all writes: what is ours is then unknown. */
export function readLedger(documents: readonly Value[]): Result<Ledger | undefined> {
  const environment = serviceEnvironment(documents, LEDGER_NAME);
  if (environment === undefined) return accept(undefined);
  const damaged = (reason: string) => refuse({ source: `the ledger (ExtensionServiceConfig ${LEDGER_NAME})`, reason });
  const remedy = "delete that document to keep the agent's entries as your own";
  // `talosctl patch` appends to lists, so patching a config with itself repeats the line.
  const lines = new Set(environment.filter((line) => line.startsWith(VARIABLE)));
  const [line] = lines;
  if (line === undefined || lines.size > 1) return damaged(`it must hold exactly one ${VARIABLE} line; ${remedy}`);
  let data: unknown;
  try {
    data = JSON.parse(line.slice(VARIABLE.length));
  } catch {
    return damaged(`it is not valid JSON; ${remedy}`);
  }
  const version = valueAt(data, "v");
  if (typeof version === "number" && version > VERSION) {
    return damaged(
      `its format ${version} is from a newer agent, and this one reads up to ${VERSION}; upgrade the agent`,
    );
  }
  const record = v.safeParse(recordSchema(), data, { abortEarly: true });
  const changes = v.safeParse(editsSchema(), data, { abortEarly: true });
  if ((version === 1 || version === VERSION) && record.success && changes.success && isShallow(data)) {
    const ledger = { ...ledgerRecordOf(record.output), ...changes.output };
    const isSound = [...ledger.edits, ...(ledger.takenOver ?? [])].every(isOurKindOfEdit);
    if (isSound) return accept(version === 1 ? fromFormat1(ledger) : ledger);
  }
  return damaged(`it is damaged; ${remedy}`);
}

/** A config's ledger, read once. */
export const ledgerIn = memoize(({ documents }: MachineConfig, _: undefined) => readLedger(documents));

/** Format 1 has no list of NICs and none of pins, but its links and edits show both. */
function fromFormat1(ledger: Ledger): Ledger {
  const written = JSON.stringify(ledger.edits);
  const nics = ledger.wanted.links.flatMap((link) =>
    link.kind === "ethernet" && link.mac !== ""
      ? { name: link.name, mac: link.mac, lacksPermanentMac: written.includes(`"hardwareAddr":"${link.mac}"`) }
      : [],
  );
  const pins = ledger.edits
    .flatMap((edit) => (edit.op === "set" ? [edit.value] : []))
    .flatMap((fields) => [...listAt(fields, "validSubnets"), ...listAt(fields, "advertisedSubnets")])
    .flatMap((subnet) => parseCidr(textAt(subnet)) ?? []);
  return { ...ledger, nics, pins: [...new Set(pins.map(ipOf))] };
}

/** Undoing an edit deletes values, so a ledger that was tampered with must not name the rest of the config. */
function isOurKindOfEdit(edit: Edit): boolean {
  if (edit.op === "document") return OUR_KINDS.test(textAt(edit.value, "kind"));
  // Undoing a `create` removes only what is empty.
  if (edit.op === "create") return edit.path.length > 1 || OUR_EMPTY_KINDS.test(edit.path[0]);
  const places = edit.op === "set" ? Object.keys(edit.value).map((key) => [...edit.path, key]) : [edit.path];
  return places.every((place) => OUR_PLACES.test(place.join(" ")));
}

export function ledgerDocument(ledger: Ledger): Value {
  // Kept to ASCII, so that no YAML writer has a reason to escape or fold it differently.
  const json = asciiJson({ v: VERSION, ...ledger });
  return { apiVersion: "v1alpha1", kind: "ExtensionServiceConfig", name: LEDGER_NAME, environment: [VARIABLE + json] };
}
