import type { Intent, MatchedIntent } from "../../../model/intent.ts";
import type { RawMetadata, SourceFileName } from "../../../model/metadata.ts";
import { MOST_WARNINGS } from "../../../model/quote.ts";
import { describeRefusal } from "../../../model/result.ts";
import { readXml } from "../../../model/xml.ts";
import { emptyNotes } from "../../../parse/document/field.ts";
import { attempt, Refused, unwrap } from "../../../parse/document/refused.ts";
import { MetadataFile } from "../../../parse/metadata-file.ts";
import { encodingOf } from "../../../sources/decode.ts";
import { missedParts } from "./compare.ts";
import { NOCLOUD_TYPES, readAsNoCloud } from "./nocloud.ts";
import { readAsOpenStack } from "./openstack.ts";
import { at, emptyReading, type Reading, text } from "./reading.ts";
import { requireTypes } from "./types.ts";
import { readAsVmware, VMWARE_TYPES } from "./vmware.ts";

/** What a node would lack without the agent. Its keys are a public interface. */
export interface TalosReader {
  /** The platform that goes with the source, or null if none reads it. `metal` reads no source. */
  readonly platform: "vmware" | "nocloud" | "openstack" | null;
  readonly misses: readonly string[];
}

export function talosReaderOf(raw: RawMetadata, intent: Intent, matched: MatchedIntent): TalosReader {
  const platform = platformOf(raw);
  if (platform === null) return { platform, misses: ["all of it: no platform of Talos reads this source"] };
  // A lone file that only names the machine says nothing of what else Talos will find.
  if (intent.network === undefined && (raw.files.document || intent.hostname === undefined))
    return { platform, misses: [] };
  const reading = attempt(() => READERS[platform](raw));
  if (!reading.ok) return { platform, misses: [`all of it: ${describeRefusal(reading.refusal)}`] };
  const parts = [...new Set(missedParts(reading.value, intent, matched))];
  const more = parts.length - MOST_WARNINGS;
  return { platform, misses: more > 0 ? [...parts.slice(0, MOST_WARNINGS), `${more} more parts`] : parts };
}

function platformOf(raw: RawMetadata): TalosReader["platform"] {
  const { kind, files } = raw;
  if (kind === "guestinfo" || kind === "ovf") return "vmware";
  if (kind !== "cdrom" && kind !== "disk" && kind !== "smbios") return null;
  if (files["meta_data.json"] ?? files["network_data.json"]) return "openstack";
  if (files.document === undefined) return "nocloud";
  if (isXml(raw)) return "vmware";
  const parsed = attempt(() => fileOf(raw, "document")?.root);
  const has = (...keys: string[]) => parsed.ok && keys.some((key) => at(parsed.value, key));
  if (has("links", "networks", "uuid")) return "openstack";
  if (has("network") && has("instance-id", "local-hostname", "hostname")) return "vmware";
  // Sections in brackets make it a customization's cust.cfg.
  return /^\s*\[[A-Z-]+\]/m.test(fileOf(raw, "document")?.text ?? "") ? null : "nocloud";
}

const READERS: Readonly<Record<NonNullable<TalosReader["platform"]>, (raw: RawMetadata) => Reading>> = {
  vmware(raw) {
    if (raw.kind === "ovf" || isXml(raw)) return asVmware(ovfMetadataOf(raw));
    const file = fileOf(raw, "metadata") ?? fileOf(raw, "document");
    if (file === undefined) return emptyReading(undefined);
    // A lone file in plain text has yet to be encoded.
    requireBase64(raw.encodings?.metadata ?? raw.encodings?.document ?? (raw.files.document ? "base64" : "plain"), raw);
    return asVmware(file);
  },
  nocloud(raw) {
    const file = fileOf(raw, "network-config") ?? fileOf(raw, "document");
    if (file === undefined) stop(raw, "without a network-config, Talos takes not even the host name");
    if (raw.encodings?.["network-config"] !== undefined) stop(raw, "Talos does not unpack a gzipped network-config");
    requireTypes(file, NOCLOUD_TYPES);
    const names = (["overrides", "meta-data", "user-data"] as const).map((name) =>
      nameIn(raw, name, "hostname", "local-hostname"),
    );
    return readAsNoCloud(file.root, names.find(Boolean));
  },
  openstack(raw) {
    const file = fileOf(raw, "network_data.json") ?? fileOf(raw, "document");
    const hostname = nameIn(raw, "meta_data.json", "hostname") ?? nameIn(raw, "document", "hostname");
    return readAsOpenStack(file?.root, hostname);
  },
};

function asVmware(file: MetadataFile): Reading {
  requireTypes(file, VMWARE_TYPES);
  return readAsVmware(file.root);
}

function stop({ origin }: RawMetadata, reason: string): never {
  throw new Refused({ source: origin, reason });
}

function fileOf({ files, origin }: RawMetadata, name: SourceFileName): MetadataFile | undefined {
  const bytes = files[name];
  const source = ["document", "metadata", "ovf-env.xml"].includes(name) ? origin : `${origin}: ${name}`;
  return bytes && new MetadataFile(bytes, source, emptyNotes(), bytes.length);
}

function isXml(raw: RawMetadata): boolean {
  return /^\s*<(?!<)/.test(fileOf(raw, "document")?.text ?? "");
}

/** Talos ignores a fault in these files. So does this, as user data must not be quoted. */
function nameIn(raw: RawMetadata, name: SourceFileName, ...keys: string[]): string | undefined {
  const found = attempt(() => {
    const root = fileOf(raw, name)?.root;
    return keys.map((key) => text(root, key)).find(Boolean);
  });
  return found.ok ? found.value : undefined;
}

function requireBase64(encoding: string, raw: RawMetadata): void {
  if (encoding !== "base64")
    stop(raw, `it is ${encoding === "plain" ? "plain text" : encoding}, and Talos needs base64`);
}

/** Of the vApp properties, Talos reads the one named `metadata` alone. */
function ovfMetadataOf(raw: RawMetadata): MetadataFile {
  const xml = fileOf(raw, "ovf-env.xml") ?? fileOf(raw, "document");
  const sections = unwrap(readXml(xml?.text ?? "", raw.origin)).children.filter(
    ({ name }) => name === "PropertySection",
  );
  const properties = sections.flatMap(({ children }) => children.map(({ attributes }) => attributes));
  const value = properties.find((property) => property.get("key") === "metadata")?.get("value");
  if (!value) stop(raw, "Talos reads only a vApp property named metadata");
  requireBase64(value.includes(":") ? "plain" : encodingOf(Buffer.from(value)), raw);
  return new MetadataFile(Buffer.from(value, "base64"), `${raw.origin}: metadata`, emptyNotes());
}
