import type { FileName, ProbeResult } from "../../../model/metadata.ts";
import { listSome, quoteName } from "../../../model/quote.ts";
import { bytesToText } from "../../../model/text.ts";
import { emptyNotes, entriesOf, type Field, fail, itemsOf } from "../../../parse/document/field.ts";
import { Refused } from "../../../parse/document/refused.ts";
import { readTrees } from "../../../parse/document/tree.ts";
import { addFile, emptyCollection, resultOf } from "../../../sources/collect.ts";
import { fieldAt, textAt } from "../fields.ts";

/** KubeVirt and Harvester write `networkdata` or `networkData`, Metal3 `networkData` and `metaData`. */
const FILES = new Map<string, FileName>([
  ["networkdata", "network-config"],
  ["networkconfig", "network-config"],
  ["userdata", "user-data"],
  ["metadata", "meta-data"],
]);

interface Item {
  readonly file?: FileName;
  readonly field: Field & { readonly key: string };
}

/** The files in a Kubernetes Secret: alone, in a List, or among other manifests. Undefined if the text has none. */
export function readSecret(text: string, source: string): ProbeResult | undefined {
  if (!/\bkind["']?\s*:\s*["']?(?:Secret|SecretList|List)\b/.test(text) || /^Content-Type:/im.test(text.slice(0, 256)))
    return undefined;
  const input = { source, notes: emptyNotes() };
  const roots = readTrees(text, source).map((root): Field => ({ ...root, input }));
  if (!roots.some((root) => /^(?:Secret|SecretList|List)$/.test(textAt(root, "kind") ?? ""))) return undefined;

  const secrets = roots.flatMap(secretsIn);
  const candidates = secrets.filter((secret) => itemsIn(secret).some(({ file }) => file));
  const names = candidates.map((secret) => quoteName(textAt(secret, "metadata", "name") ?? ""));
  const [secret] = candidates;
  if (secret === undefined) {
    const reason = secrets.length === 0 ? "it lists no Secret" : "no Secret in it has the key networkdata or userdata";
    throw new Refused({ source, reason });
  }
  if (candidates.length > 1) {
    const reason = `ambiguous: ${names.length} Secrets in it have metadata (${listSome(names)}); give one`;
    throw new Refused({ source, reason });
  }

  const origin = `Secret ${names[0]}`;
  const collection = emptyCollection();
  const seen = new Map<FileName, Uint8Array>();
  for (const { file, field } of itemsIn(secret)) {
    if (file === undefined) {
      // It may be a misspelt networkdata.
      collection.warnings.push(`${origin}: the key ${quoteName(field.key)} is not read`);
      continue;
    }
    const bytes = bytesOf(field);
    if (Buffer.compare(seen.get(file) ?? bytes, bytes) !== 0)
      fail(field, `ambiguous: another key of the Secret gives a different ${file}`);
    seen.set(file, bytes);
    // OpenStack's format reaches a VM on a config drive, which another of Talos's platforms reads.
    const isOpenStack = file === "network-config" && /"links"\s*:/.test(bytesToText(bytes));
    addFile(collection, isOpenStack ? "network_data.json" : file, bytes, `${origin}: ${field.key}`);
  }
  return resultOf("cdrom", origin, collection);
}

function secretsIn(root: Field): Field[] {
  const kind = textAt(root, "kind");
  const items = fieldAt(root, "items");
  if (kind === "Secret") return [root];
  if (items === undefined || typeof items.value === "string") return [];
  // The API's own list leaves out the kind of its items.
  return itemsOf(items).filter((item) => kind === "SecretList" || textAt(item, "kind") === "Secret");
}

/** As in Kubernetes, a key of `stringData` replaces the same key of `data`. */
function itemsIn(secret: Field): Item[] {
  const entries = ["data", "stringData"].flatMap((name) => {
    const section = fieldAt(secret, name);
    if (section === undefined || section.value === "") return [];
    return section.value instanceof Map ? entriesOf(section) : fail(section, "expected a map of keys and values");
  });
  const fields = new Map(entries.map((field) => [field.key, field]));
  // Cluster API keeps a machine's bootstrap data under `value`.
  const isBootstrapData = fields.has("format") || textAt(secret, "type") === "cluster.x-k8s.io/secret";
  const fileOf = (key: string) =>
    key === "value" && isBootstrapData ? "user-data" : FILES.get(key.toLowerCase().replace(/[-_]/g, ""));
  return [...fields.values()]
    .filter(({ key }) => key !== "format")
    .map((field) => ({ file: fileOf(field.key), field }));
}

function bytesOf(field: Field): Uint8Array {
  if (typeof field.value !== "string") fail(field, "expected text: put | after the key");
  if (field.parent?.key?.toString().toLowerCase() !== "data") return Buffer.from(field.value);
  const compact = field.value.replace(/\s+/g, "");
  if (!/^[A-Za-z0-9+/]*={0,2}$/.test(compact)) fail(field, "it is not base64; plain text belongs under stringData");
  if (compact.length % 4 !== 0) fail(field, "the base64 data is cut short or lacks its padding");
  return Buffer.from(compact, "base64");
}
