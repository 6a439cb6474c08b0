import { systemClock } from "../../host/clock.ts";
import { createSearch } from "../../loops/metadata/search.ts";
import { matchLinks } from "../../match/match-links.ts";
import type { Intent, MatchedIntent } from "../../model/intent.ts";
import { SOURCE_KINDS } from "../../model/metadata.ts";
import type { MetadataSources } from "../../model/ports.ts";
import { accept, type Result, refuse } from "../../model/result.ts";
import { type LinkStatus, nicsOf } from "../../model/snapshot.ts";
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
  readonly links: readonly LinkStatus[];
}

/** Reads the metadata that a command names, and ties it to the machine's NICs. */
export async function loadIntent({ source, links: linksPath, root }: InputOptions): Promise<Result<LoadedIntent>> {
  const sources = source === undefined ? await machineSources(root) : pathSource(source);
  const search = createSearch(sources, decodeValue);
  const { intent, refusal, unreadable } = await search(SOURCE_KINDS, new AbortController().signal);
  if (refusal !== undefined) return refuse(refusal);
  if (unreadable !== undefined) return refuse({ source: "", reason: unreadable });
  if (intent === undefined && source === undefined) {
    return refuse({ source: "this machine", reason: `no metadata found in ${SOURCE_KINDS.join(", ")}` });
  }

  const given = linksPath === undefined ? undefined : readLinksFile(linksPath);
  const links = given ?? (source === undefined ? readSysfsLinks(root) : undefined);
  if (links && !links.ok) return links;
  const matched = matchLinks(intent ?? emptyIntent(source ?? root), links && nicsOf(links.value));
  return matched.ok ? accept({ intent: matched.value, links: links?.value ?? describedLinks(matched.value) }) : matched;
}

/** A file or volume that is empty, or holds only what is meant for others, is valid. */
function emptyIntent(origin: string): Intent {
  const warnings = [`${origin}: it is empty, so it asks for nothing`];
  return { source: { kind: "cdrom", origin }, redact: [], warnings };
}

function pathSource(path: string): Pick<MetadataSources, "probe"> {
  return {
    async *probe() {
      yield await readPath(path);
    },
  };
}

async function machineSources(root: string): Promise<MetadataSources> {
  const { openVmware } = await import("../../channels/vmware/index.ts");
  const { openSources } = await import("../../sources/index.ts");
  const { getGuestinfo } = openVmware({ root, clock: systemClock, log: createLogger() });
  return openSources({ root, getGuestinfo });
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
