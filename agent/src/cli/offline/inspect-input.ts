import { systemClock } from "../../host/clock.ts";
import { createSearch } from "../../loops/metadata/search.ts";
import { matchLinks } from "../../match/match-links.ts";
import type { Intent, MatchedIntent } from "../../model/intent.ts";
import { type RawMetadata, SOURCE_KINDS } from "../../model/metadata.ts";
import type { MetadataSources } from "../../model/ports.ts";
import { accept, type Result, refuse } from "../../model/result.ts";
import { type LinkStatus, nicsOf } from "../../model/snapshot.ts";
import { parseMetadata } from "../../parse/index.ts";
import { decodeValue } from "../../sources/decode.ts";
import { readPath } from "../../sources/path.ts";
import { createLogger } from "../logger.ts";
import { readLinksFile, readSysfsLinks } from "./links-file.ts";

export interface InputOptions {
  /** A folder, image or file. Without it, the channels of the machine under `root` are read. */
  readonly source?: string;
  /** The path of a file that lists the machine's NICs. */
  readonly links?: string;
  readonly root: string;
}

export interface LoadedIntent {
  readonly intent: MatchedIntent;
  /** As parsed, before it was tied to `links`. */
  readonly unmatched: Intent;
  readonly links: readonly LinkStatus[];
  readonly areLinksGuessed: boolean;
}

/** Reads the metadata that a command names, and ties it to the machine's NICs. */
export async function loadIntent({ source, links: linksPath, root }: InputOptions): Promise<Result<LoadedIntent>> {
  const intent = source === undefined ? await searchMachine(root) : await searchPath(source);
  if (!intent.ok) return intent;

  const given = linksPath === undefined ? undefined : readLinksFile(linksPath);
  const links = given ?? (source === undefined ? readSysfsLinks(root) : undefined);
  if (links && !links.ok) return links;
  const matched = matchLinks(intent.value, links && nicsOf(links.value));
  if (!matched.ok) return matched;
  const described = links?.value ?? describedLinks(matched.value);
  return accept({ intent: matched.value, unmatched: intent.value, links: described, areLinksGuessed: !links });
}

async function searchMachine(root: string): Promise<Result<Intent>> {
  const { openVmware } = await import("../../channels/vmware/index.ts");
  const { openSources } = await import("../../sources/index.ts");
  const { getGuestinfo } = openVmware({ root, clock: systemClock, log: createLogger() });
  const found = await search(openSources({ root, getGuestinfo }));
  return found ?? refuse({ source: "this machine", reason: `no metadata found in ${SOURCE_KINDS.join(", ")}` });
}

async function searchPath(path: string): Promise<Result<Intent>> {
  const result = await readPath(path);
  const found = await search({
    async *probe() {
      yield result;
    },
  });
  // A node would pass over a file that is empty or meant for others. It is valid, and its warnings are worth showing.
  const warnings = [`${path}: it is empty, so it asks for nothing`];
  const raw: RawMetadata =
    result.outcome === "found" ? result.raw : { kind: "cdrom", origin: path, files: {}, warnings };
  return found ?? parseMetadata(raw, decodeValue);
}

/** Undefined if no source has anything for the agent. */
async function search(sources: Pick<MetadataSources, "probe">): Promise<Result<Intent> | undefined> {
  const { intent, refusal, unreadable } = await createSearch(sources, decodeValue)(
    SOURCE_KINDS,
    new AbortController().signal,
  );
  if (refusal !== undefined) return refuse(refusal);
  if (unreadable !== undefined) return refuse({ source: "", reason: unreadable });
  return intent && accept(intent);
}

function describedLinks({ network }: MatchedIntent): LinkStatus[] {
  return (network?.links ?? [])
    .filter((link) => link.kind === "ethernet")
    .map(({ name, mac }, at) => ({
      name,
      index: at + 1,
      type: "ether",
      kind: "",
      mac: mac || undefined,
      permanentMac: mac || undefined,
      altNames: [],
    }));
}
