import { watchDevices } from "../host/device-watcher.ts";
import type { Delivery } from "../model/delivery.ts";
import type { ProbeResult, RawMetadata, SourceKind } from "../model/metadata.ts";
import type { MetadataSources } from "../model/ports.ts";
import type { Watched } from "../model/watched.ts";
import { failed } from "./collect.ts";
import { readCustomization } from "./customization.ts";
import { readFwCfg } from "./fw-cfg.ts";
import { type GetGuestinfo, readGuestinfo, readOvf } from "./guestinfo.ts";
import { openSeeds, readOverrides } from "./seed/seed.ts";
import { isAttachedDeviceName } from "./volume/block-devices.ts";
import { type DriveScan, openDrives } from "./volume/drives.ts";

export interface SourcesOptions {
  /** The folder that stands for `/`. */
  readonly root: string;
  readonly getGuestinfo: GetGuestinfo;
  /** What a channel has last received from the host. */
  readonly delivery?: Watched<Delivery | undefined>;
  /** The node's name servers, for a seed URL with a host name. Without any, `etc/resolv.conf` under `root` is tried. */
  readonly nameservers?: () => readonly string[];
}

/** What the sources may use during one search. */
interface ProbeContext extends SourcesOptions {
  readonly signal: AbortSignal;
  readonly readSeed: ReturnType<typeof openSeeds>;
  /** Scans once in a search, however often it is called. */
  scanDrives(): Promise<DriveScan>;
}

interface Source {
  /** Returns the source's bytes, and leaves it to the parser to say what they hold. */
  probe(context: ProbeContext): Promise<ProbeResult>;
  /** For a source that can tell when it has changed. The others are polled. */
  watch?(options: SourcesOptions, listener: () => void, signal: AbortSignal): void;
}

const SOURCES: Readonly<Record<SourceKind, Source>> = {
  guestinfo: { probe: ({ getGuestinfo, signal }) => readGuestinfo((key) => getGuestinfo(key, signal)) },
  customization: { probe: async ({ delivery }) => readCustomization(delivery?.current) },
  ovf: { probe: ({ getGuestinfo, signal }) => readOvf((key) => getGuestinfo(key, signal)) },
  cdrom: {
    probe: async ({ root, scanDrives }) => withOverrides(root, (await scanDrives())("cdrom")),
    watch: watchDrives,
  },
  disk: {
    probe: async ({ root, scanDrives }) => withOverrides(root, (await scanDrives())("disk")),
    watch: watchDrives,
  },
  fw_cfg: { probe: async ({ root }) => withOverrides(root, readFwCfg(root)) },
  smbios: { probe: ({ readSeed, signal }) => readSeed("smbios", signal) },
  cmdline: { probe: ({ readSeed, signal }) => readSeed("cmdline", signal) },
};

export function openSources(options: SourcesOptions): MetadataSources {
  const readDrives = openDrives(options.root);
  const readSeed = openSeeds(options.root, options.nameservers ?? (() => []));
  return {
    async *probe(kinds, signal) {
      let scan: Promise<DriveScan> | undefined;
      const scanDrives = () => {
        scan ??= readDrives(kinds, signal);
        return scan;
      };
      const context = { ...options, signal, readSeed, scanDrives };
      for (const kind of kinds) {
        const result = await SOURCES[kind].probe(context).catch((error: unknown) => failed(kind, error));
        signal.throwIfAborted();
        yield result;
      }
    },
    onPush: (listener, signal) => options.delivery?.subscribe((delivery) => delivery && listener(delivery), signal),
    onArrival(listener, signal) {
      for (const watch of new Set(Object.values(SOURCES).map((source) => source.watch))) {
        watch?.(options, listener, signal);
      }
    },
  };
}

function watchDrives({ root }: SourcesOptions, listener: () => void, signal: AbortSignal): void {
  watchDevices(root, isAttachedDeviceName, listener, signal);
}

/**
 * `h=` and `i=` name the machine even if seed lines are not searched. Otherwise the name would change on the second
 * boot, when the ledger narrows the search to the volume's kind. No workload can write them.
 */
function withOverrides(root: string, result: ProbeResult): ProbeResult {
  if (result.outcome !== "found") return result;
  const overrides = readOverrides(root);
  if (overrides === undefined) return result;
  const add = (raw: RawMetadata): RawMetadata => ({ ...raw, files: { ...raw.files, overrides } });
  return { ...result, raw: add(result.raw), otherVolumes: result.otherVolumes?.map(add) };
}
