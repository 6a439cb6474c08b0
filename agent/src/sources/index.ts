import { watch } from "node:fs";
import { join } from "node:path";
import type { ProbeResult, SourceKind } from "../model/metadata.ts";
import type { MetadataSources } from "../model/ports.ts";
import { listSome } from "../model/quote.ts";
import { ABSENT, failed, withWarnings } from "./finding.ts";
import { readFwCfg } from "./fw-cfg.ts";
import { type GetGuestinfo, readGuestinfo, readOvf } from "./guestinfo.ts";
import { openSeeds, readOverrides } from "./seed/seed.ts";
import { substanceOf } from "./substance.ts";
import { isAttachedDeviceName } from "./volume/block-devices.ts";
import { type Drives, openDrives } from "./volume/drives.ts";

export interface SourcesOptions {
  /** The folder that stands for `/`. */
  readonly root: string;
  readonly getGuestinfo: GetGuestinfo;
  /** The node's name servers, for a seed URL with a host name. Without any, `etc/resolv.conf` under `root` is tried. */
  readonly nameservers?: () => readonly string[];
}

export function openSources({ root, getGuestinfo, nameservers = () => [] }: SourcesOptions): MetadataSources {
  const readDrives = openDrives(root);
  const readSeed = openSeeds(root, nameservers);

  async function look(kinds: readonly SourceKind[], signal: AbortSignal): Promise<ProbeResult> {
    const get = (key: string) => getGuestinfo(key, signal);
    let drives: Drives | undefined;
    async function read(kind: SourceKind): Promise<ProbeResult> {
      if (kind === "guestinfo") return readGuestinfo(get);
      if (kind === "ovf") return readOvf(get);
      if (kind === "smbios" || kind === "cmdline") return readSeed(kind, signal);
      if (kind === "fw_cfg") return withOverrides(root, readFwCfg(root));
      drives ??= await readDrives(kinds, signal);
      return withOverrides(root, drives.lookOf(kind));
    }

    const best = await search(kinds, read, signal);
    const faults = drives?.faults ?? [];
    if (best.outcome === "absent" && faults.length > 0) return { outcome: "unreadable", cause: listSome(faults, 3) };
    return withWarnings(
      best,
      faults.map((fault) => `not searched for metadata: ${fault}`),
    );
  }

  async function* probe(kinds: readonly SourceKind[], signal: AbortSignal): AsyncIterable<ProbeResult> {
    yield await look(kinds, signal);
  }

  return { probe, onArrival: (listener, signal) => watchDevices(root, listener, signal) };
}

async function search(
  kinds: readonly SourceKind[],
  read: (kind: SourceKind) => Promise<ProbeResult>,
  signal: AbortSignal,
): Promise<ProbeResult> {
  let fallback: ProbeResult | undefined;
  for (const kind of kinds) {
    const look = await read(kind).catch((error: unknown) => failed(kind, error));
    signal.throwIfAborted();
    if (look.outcome === "absent") continue;
    // A source that fails ends the search: a lower one could describe another machine.
    if (look.outcome !== "found") return look;
    const substance = substanceOf(look.raw);
    if (substance === "metadata") return look;
    if (substance === "extras") fallback ??= look;
  }
  return fallback ?? ABSENT;
}

/**
 * `h=` and `i=` name the machine whatever `kinds` says. Otherwise the name would change on the second boot, when the
 * ledger narrows the search to the volume's kind. No workload can write them.
 */
function withOverrides(root: string, look: ProbeResult): ProbeResult {
  const overrides = look.outcome === "found" ? readOverrides(root) : undefined;
  if (look.outcome !== "found" || overrides === undefined) return look;
  return { outcome: "found", raw: { ...look.raw, files: { ...look.raw.files, overrides } } };
}

function watchDevices(root: string, listener: () => void, signal: AbortSignal): void {
  try {
    const watcher = watch(join(root, "dev"), { signal, persistent: false }, (event, name) => {
      // Every write to a device is a "change", and only "rename" means that a node came or went.
      if (event === "rename" && name !== null && isAttachedDeviceName(name)) listener();
    });
    watcher.on("error", () => watcher.close());
  } catch {
    // No /dev, or no inotify watch to spare. The caller also looks on a timer.
  }
}
