import { AgentError } from "../../model/error.ts";
import type { SourceFileName } from "../../model/metadata.ts";
import { quote } from "../../model/quote.ts";
import { addFile, type Collection, emptyCollection, sizeLimit } from "../collect.ts";
import { trimmedText } from "../text.ts";
import type { Entry, Folder } from "./image/volume.ts";
import { findEntry, findMisnamed } from "./names.ts";

// Which files make up a NoCloud volume and a config drive, on any kind of folder.

export const NOCLOUD_FILES = ["meta-data", "network-config", "user-data"] as const;

async function collect(
  collection: Collection,
  entries: readonly Entry[],
  origin: string,
  name: SourceFileName,
  stored: string = name,
) {
  const entry = findEntry(entries, "file", stored);
  if (entry === undefined) return false;
  const source = `${origin}: ${name}`;
  try {
    addFile(collection, name, await entry.read(sizeLimit(name) + 1), source);
  } catch (error) {
    if (!(error instanceof AgentError) || error.code !== "refused") throw error;
    collection.refusal ??= { source, reason: error.message };
  }
  return true;
}

export async function readNoCloud(entries: readonly Entry[], origin: string): Promise<Collection> {
  const collection = emptyCollection();
  const misnamed: string[] = [];
  for (const name of NOCLOUD_FILES) {
    if (await collect(collection, entries, origin, name)) continue;
    const entry = findMisnamed(entries, name);
    if (entry !== undefined) misnamed.push(`${quote(entry.name)} is not read: it must be named ${name}`);
  }
  if (misnamed.length > 0 && Object.keys(collection.files).length === 0) {
    collection.refusal ??= { source: origin, reason: misnamed.join("; ") };
  }
  collection.warnings.push(...misnamed.map((text) => `${origin}: ${text}`));
  return collection;
}

/** Undefined if the folder is not a config drive. The files may also lie in the folder itself. */
export async function readConfigDrive(entries: readonly Entry[], origin: string): Promise<Collection | undefined> {
  const top = (await findEntry(entries, "folder", "openstack")?.list()) ?? entries;
  const current = (await newestVersion(top)?.list()) ?? top;
  const collection = emptyCollection();
  const hasMetaData = await collect(collection, current, origin, "meta_data.json");
  const hasNetworkData = await collect(collection, current, origin, "network_data.json");
  if (!hasMetaData && !hasNetworkData) return undefined;
  await collect(collection, current, origin, "user-data", "user_data");
  const content = networkContentName(collection.files["meta_data.json"]);
  if (content !== undefined) {
    const contents = (await findEntry(top, "folder", "content")?.list()) ?? [];
    await collect(collection, contents, origin, `content/${content}`, content);
  }
  return collection;
}

function newestVersion(entries: readonly Entry[]): Folder | undefined {
  const dated = entries.filter((entry) => entry.kind === "folder").filter((entry) => /^\d{4}[-_]\d\d/.test(entry.name));
  return findEntry(entries, "folder", "latest") ?? dated.sort((a, b) => (a.name < b.name ? -1 : 1)).at(-1);
}

/** The other files in `content/` are injected into the guest, and may be large or secret. */
function networkContentName(metaData: Uint8Array | undefined): string | undefined {
  if (metaData === undefined) return undefined;
  return /"network_config"\s*:\s*\{[^}]{0,1024}?content\\?\/(\w{1,32})"/.exec(trimmedText(metaData))?.[1];
}
