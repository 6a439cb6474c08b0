import * as v from "valibot";
import { parseCidr, parseIp } from "../../model/address.ts";
import type { MatchedIntent } from "../../model/intent.ts";
import { SOURCE_KINDS, type SourceKind } from "../../model/metadata.ts";
import { asciiJson } from "../../model/quote.ts";
import { accept, type Result, refuse } from "../../model/result.ts";
import { isRecord } from "../../model/same.ts";
import { serviceEnvironment, textAt, type Value, valueAt } from "../config/config-values.ts";
import type { Edit } from "./edits.ts";

/** An ExtensionServiceConfig that names no service: valid from Talos 1.10, and changing it restarts nothing. */
export const LEDGER_NAME = "talos-guest-agent-ledger";
const VARIABLE = "LEDGER=";
const VERSION = 1;
const OUR_KINDS = /^(?:Link|LinkAlias|DHCPv[46]|VRF|RoutingRule)Config$/;
const OUR_PLACES =
  /^(?:(?:Hostname|Resolver|KubeNode)Config|v1alpha1 machine (?:network|nodeLabels|kubelet nodeIP)) |^v1alpha1 cluster etcd advertisedSubnets$/;

/** The part of the metadata that is in force, from which the edits can be made again when the source is gone. */
export type Wanted = Pick<MatchedIntent, "hostname"> & NonNullable<MatchedIntent["network"]>;

export const NOTHING_WANTED: Wanted = { links: [], nameservers: [], search: [], rules: [] };

export interface Ledger {
  /** The SMBIOS UUID of the machine that wrote it. */
  readonly uuid?: string;
  readonly source?: SourceKind;
  readonly wanted: Wanted;
  readonly edits: readonly Edit[];
}

/** Built on first use: a node without a ledger never pays for it. */
function ledgerSchema(): v.GenericSchema<unknown, Ledger> {
  const ip = v.pipe(
    v.string(),
    v.check((text) => parseIp(text) === text),
  );
  const cidr = v.pipe(
    v.string(),
    v.check((text) => parseCidr(text) === text),
  );
  const count = v.pipe(v.number(), v.integer(), v.minValue(0));
  const flag = v.optional(v.boolean());
  const names = v.array(v.string());
  const dhcp = v.optional(
    v.looseObject({ routeMetric: v.optional(count), useRoutes: flag, useDns: flag, useHostname: flag }),
  );
  const route = v.looseObject({
    to: cidr,
    via: v.optional(ip),
    from: v.optional(ip),
    metric: v.optional(count),
    mtu: v.optional(count),
    table: v.optional(count),
    onLink: flag,
  });
  const link = {
    name: v.string(),
    addresses: v.array(cidr),
    routes: v.array(route),
    dhcp4: dhcp,
    dhcp6: dhcp,
    acceptRa: flag,
    mtu: v.optional(count),
  };
  const rule = v.looseObject({
    from: v.optional(cidr),
    to: v.optional(cidr),
    table: count,
    priority: v.optional(count),
    mark: v.optional(count),
  });
  const path = v.tupleWithRest([v.string()], v.string());
  const fields = v.record(v.string(), v.unknown());
  return v.object({
    uuid: v.optional(v.string()),
    source: v.optional(v.picklist(SOURCE_KINDS)),
    wanted: v.object({
      hostname: v.optional(v.string()),
      links: v.array(
        v.variant("kind", [
          v.looseObject({ ...link, kind: v.literal("ethernet"), mac: v.string() }),
          v.looseObject({
            ...link,
            kind: v.literal("bond"),
            members: names,
            options: v.record(v.string(), v.union([v.string(), count])),
          }),
          v.looseObject({ ...link, kind: v.literal("bridge"), members: names, stp: flag }),
          v.looseObject({ ...link, kind: v.literal("vlan"), parent: v.string(), vlanId: count }),
          v.looseObject({ ...link, kind: v.literal("vrf"), members: names, table: count }),
        ]),
      ),
      nameservers: v.array(ip),
      search: names,
      rules: v.array(rule),
    }),
    edits: v.array(
      v.variant("op", [
        v.object({ op: v.literal("create"), path, wasNull: flag }),
        v.object({ op: v.literal("set"), path, value: fields, was: v.optional(fields) }),
        v.object({ op: v.literal("append"), path, value: fields }),
        v.object({ op: v.literal("document"), value: fields }),
      ]),
    ),
  });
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
  const parsed = v.safeParse(ledgerSchema(), data, { abortEarly: true });
  const isSound =
    version === VERSION && parsed.success && isShallow(data) && parsed.output.edits.every(isOurKindOfEdit);
  return isSound ? accept(parsed.output) : damaged(`it is damaged; ${remedy}`);
}

function isShallow(value: unknown, depth = 16): boolean {
  const inner = isRecord(value) || Array.isArray(value) ? Object.values(value) : [];
  return depth > 0 && inner.every((item) => isShallow(item, depth - 1));
}

/** Undoing an edit deletes values, so a ledger that was tampered with must not name the rest of the config. */
function isOurKindOfEdit(edit: Edit): boolean {
  if (edit.op === "document") return OUR_KINDS.test(textAt(edit.value, "kind"));
  const places = edit.op === "set" ? Object.keys(edit.value).map((key) => [...edit.path, key]) : [edit.path];
  // Undoing a `create` removes only an empty collection, but a whole document is never made that way.
  return edit.op === "create" ? edit.path.length > 1 : places.every((place) => OUR_PLACES.test(place.join(" ")));
}

export function ledgerDocument(ledger: Ledger): Value {
  // Kept to ASCII, so that no YAML writer has a reason to escape or fold it differently.
  const json = asciiJson({ v: VERSION, ...ledger });
  return { apiVersion: "v1alpha1", kind: "ExtensionServiceConfig", name: LEDGER_NAME, environment: [VARIABLE + json] };
}

/** False only if both UUIDs are known and differ, which makes this machine a clone. */
export function isSameMachine(recorded: string | undefined, uuid: string | undefined): boolean {
  if (!recorded || !uuid) return true;
  // Firmware versions disagree on the byte order of the first three groups, so an upgrade of the VM can flip it.
  const plain = (text: string) => text.toLowerCase();
  const flipped = plain(uuid)
    .split("-")
    .map((group, index) => (index < 3 ? group.match(/../g)?.reverse().join("") : group));
  return plain(recorded) === plain(uuid) || plain(recorded) === flipped.join("-");
}
