import { systemClock } from "../../host/clock.ts";
import { matchLinks } from "../../match/match-links.ts";
import type { MatchedIntent } from "../../model/intent.ts";
import { type Look, type RawMetadata, SOURCE_KINDS } from "../../model/metadata.ts";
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
  readonly links: readonly LinkStatus[];
}

/** Reads the metadata that a command names, and ties it to the machine's NICs. */
export async function loadIntent({ source, links: linksPath, root }: InputOptions): Promise<Result<LoadedIntent>> {
  const look = source === undefined ? await lookAtMachine(root) : await readPath(source);
  if (look.outcome === "refused") return refuse(look.refusal);
  if (look.outcome === "unreadable") return refuse({ source: "", reason: look.cause });
  if (look.outcome === "absent" && source === undefined) {
    return refuse({ source: "this machine", reason: `no metadata found in ${SOURCE_KINDS.join(", ")}` });
  }
  const parsed = parseMetadata(look.outcome === "found" ? look.raw : emptySource(source ?? root), decodeValue);
  if (!parsed.ok) return parsed;

  const given = linksPath === undefined ? undefined : readLinksFile(linksPath);
  const links = given ?? (source === undefined ? readSysfsLinks(root) : undefined);
  if (links && !links.ok) return links;
  const matched = matchLinks(parsed.value, links && nicsOf(links.value));
  return matched.ok ? accept({ intent: matched.value, links: links?.value ?? describedLinks(matched.value) }) : matched;
}

/** An empty file or volume is valid, and asks for nothing. */
function emptySource(origin: string): RawMetadata {
  return { kind: "cdrom", origin, files: {}, warnings: [`${origin}: it is empty, so it asks for nothing`] };
}

async function lookAtMachine(root: string): Promise<Look> {
  const { openVmware } = await import("../../channels/vmware/index.ts");
  const { openSources } = await import("../../sources/index.ts");
  const { getGuestinfo } = openVmware({ root, clock: systemClock, log: createLogger() });
  return openSources({ root, getGuestinfo }).look(SOURCE_KINDS, new AbortController().signal);
}

function describedLinks({ links }: MatchedIntent): LinkStatus[] {
  return links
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
