import { AgentError } from "../../model/error.ts";
import { quote } from "../../model/quote.ts";
import { addFile, emptyFinding, type Finding, sizeLimit } from "../finding.ts";
import { looseText } from "../text.ts";
import type { Entry, Folder } from "./image/volume.ts";
import { findEntry, findMisnamed } from "./names.ts";

// Which files make up a NoCloud volume and a config drive, on any kind of folder.

export const NOCLOUD_FILES = ["meta-data", "network-config", "user-data"] as const;

async function collect(finding: Finding, entries: readonly Entry[], origin: string, stored: string, name = stored) {
  const entry = findEntry(entries, "file", stored);
  if (entry === undefined) return false;
  const source = `${origin}: ${name}`;
  try {
    addFile(finding, name, await entry.read(sizeLimit(name) + 1), source);
  } catch (error) {
    if (!(error instanceof AgentError) || error.code !== "refused") throw error;
    finding.refusal ??= { source, reason: error.message };
  }
  return true;
}

export async function readNoCloud(entries: readonly Entry[], origin: string): Promise<Finding> {
  const finding = emptyFinding();
  const misnamed: string[] = [];
  for (const name of NOCLOUD_FILES) {
    if (await collect(finding, entries, origin, name)) continue;
    const entry = findMisnamed(entries, name);
    if (entry !== undefined) misnamed.push(`${quote(entry.name)} is not read: it must be named ${name}`);
  }
  if (misnamed.length > 0 && Object.keys(finding.files).length === 0) {
    finding.refusal ??= { source: origin, reason: misnamed.join("; ") };
  }
  finding.warnings.push(...misnamed.map((text) => `${origin}: ${text}`));
  return finding;
}

/** Undefined if the folder is not a config drive. The files may also lie in the folder itself. */
export async function readConfigDrive(entries: readonly Entry[], origin: string): Promise<Finding | undefined> {
  const top = (await findEntry(entries, "folder", "openstack")?.list()) ?? entries;
  const current = (await newestVersion(top)?.list()) ?? top;
  const finding = emptyFinding();
  const hasMetaData = await collect(finding, current, origin, "meta_data.json");
  const hasNetworkData = await collect(finding, current, origin, "network_data.json");
  if (!hasMetaData && !hasNetworkData) return undefined;
  await collect(finding, current, origin, "user_data", "user-data");
  const content = networkContentName(finding.files["meta_data.json"]);
  if (content !== undefined) {
    const contents = (await findEntry(top, "folder", "content")?.list()) ?? [];
    await collect(finding, contents, origin, content, `content/${content}`);
  }
  return finding;
}

function newestVersion(entries: readonly Entry[]): Folder | undefined {
  const dated = entries.filter((entry) => entry.kind === "folder").filter((entry) => /^\d{4}[-_]\d\d/.test(entry.name));
  return findEntry(entries, "folder", "latest") ?? dated.sort((a, b) => (a.name < b.name ? -1 : 1)).at(-1);
}

/** The other files in `content/` are injected into the guest, and may be large or secret. */
function networkContentName(metaData: Uint8Array | undefined): string | undefined {
  if (metaData === undefined) return undefined;
  return /"network_config"\s*:\s*\{[^}]{0,1024}?content\\?\/(\w{1,32})"/.exec(looseText(metaData))?.[1];
}
