import type {
  IgnoredSource,
  ProbeOptions,
  ProbeResult,
  RawMetadata,
  Search,
  SearchOptions,
  SearchResult,
} from "../../model/metadata.ts";
import type { MetadataSources } from "../../model/ports.ts";
import { listSome } from "../../model/quote.ts";
import { same } from "../../model/same.ts";
import type { SourceKind } from "../../model/source-kinds.ts";
import { traitsOf } from "../../model/source-kinds.ts";
import { describeIgnored } from "../../model/source-status.ts";
import type { Provenance, Trust } from "../../model/trust.ts";
import { mayEndSearch } from "../../model/trust.ts";
import { type Content, type DecodeValue, type ParsedSource, parseSource } from "../../parse/index.ts";
import { findingsOf } from "./findings.ts";
import { provenanceOf } from "./provenance.ts";

type ContentOf = (raw: RawMetadata) => Content;
type Parsed = ParsedSource & { readonly raw: RawMetadata };

/** The one way from sources to an Intent, for the service, `inspect` and `plan`. */
export function createSearch(sources: Pick<MetadataSources, "probe">, decodeValue: DecodeValue): Search {
  // Sources are polled, so what the last search parsed is kept, and unchanged bytes are not parsed again.
  let cache: readonly Parsed[] = [];

  return async (kinds, signal, options) => {
    if (options?.onlyDigests) return { provenance: await digestsOfFirst(sources, kinds, options.sha256, signal) };
    const used = new Set<Parsed>();
    function parse(raw: RawMetadata) {
      const entry = [...used, ...cache].find((known) => sameRaw(known.raw, raw)) ?? {
        raw,
        ...parseSource(raw, decodeValue),
      };
      used.add(entry);
      return entry;
    }

    const probed: ProbeResult[] = [];
    const ignored: IgnoredSource[] = [];
    const { trust, sha256 } = options ?? {};

    /** `result`, or nothing if a pod or a tenant may have written it. */
    function screened(kind: SourceKind, result: ProbeResult): ProbeResult {
      if (sha256 === undefined) return result;
      const provenance = provenanceOf(kind, result, sha256);
      const found = result.outcome === "found" ? parse(result.raw) : undefined;
      const read = found?.intent.ok ? found.intent.value : undefined;
      const isEmpty = result.outcome === "absent" || found?.content === "nothing";
      const saysNothingNew = found?.content === "name" && read?.hostname === trust?.offeredName;
      // The scan skips every disk but the recorded one, so a disk that fails here must be that one.
      const isOwnFault = found === undefined && traitsOf(kind).writer === "tenant";
      const counts = !trust || isEmpty || saysNothingNew || isOwnFault || mayEndSearch(trust, provenance, read);
      const own = found?.raw.origin ?? (result.outcome === "refused" ? result.refusal.source : undefined);
      const origins = [...(counts || own === undefined ? [] : [own]), ...(result.otherDisks ?? [])];
      ignored.push(...origins.map((origin) => ({ kind, origin })));
      const passedOver = [
        ...(result.passedOver ?? []),
        ...origins.map((origin) => ({ reason: describeIgnored(origin) })),
      ];
      return counts ? { ...result, passedOver } : { outcome: "absent", passedOver };
    }

    async function* probe() {
      for await (const result of sources.probe(kinds, signal, { onlyDisk: trust && diskOnRecord(trust) })) {
        const kind = result.outcome === "found" ? result.raw.kind : kinds[probed.length];
        const counted = kind ? screened(kind, result) : result;
        probed.push(counted);
        yield counted;
      }
    }

    const contentOf = (raw: RawMetadata) => parse(raw).content;
    const chosen = await chooseSource(probe(), contentOf);
    const parsed = chosen.outcome === "found" ? parse(chosen.raw) : undefined;
    const result = resultOf(chosen, parsed);
    const findings = findingsOf({ kinds, probed, chosen: parsed?.raw, refusal: result.refusal, contentOf });
    // A node whose metadata is in doubt must not join under a wrong name or address.
    const isSound = !result.refusal && probed.every(({ outcome }) => outcome === "found" || outcome === "absent");
    const reached = isSound ? probed.flatMap(volumesOf) : [];
    // Talos's platform `vmware` looks in the OVF environment if guestinfo has no config, whatever else guestinfo has.
    const skippedOvf = parsed?.raw.kind === "guestinfo" && kinds.slice(probed.length).includes("ovf");
    if (isSound && skippedOvf && !parsed.userData && !trust) {
      for await (const result of sources.probe(["ovf"], signal)) reached.push(...volumesOf(result));
    }
    const userData = reached.flatMap((raw) => parse(raw).userData ?? []);
    cache = [...used];
    const kind = parsed?.raw.kind ?? (chosen.outcome === "refused" ? kinds[probed.length - 1] : undefined);
    const provenance = kind && sha256 && provenanceOf(kind, chosen, sha256);
    return {
      ...result,
      ...findings,
      ...(provenance && { provenance }),
      ...(ignored.length > 0 && { ignored }),
      ...(userData.length > 0 && { userData }),
    };
  };
}

/** The finds of one kind of source. A source that is no volume has one at most. */
function volumesOf(result: ProbeResult): RawMetadata[] {
  if (result.outcome !== "found") return [];
  return [result.raw, ...(result.otherVolumes ?? []).filter(({ kind }) => kind === result.raw.kind)];
}

async function digestsOfFirst(
  sources: Pick<MetadataSources, "probe">,
  [kind]: readonly SourceKind[],
  sha256: SearchOptions["sha256"],
  signal: AbortSignal,
): Promise<Provenance | undefined> {
  if (kind === undefined) return undefined;
  for await (const result of sources.probe([kind], signal, { everyKey: true }))
    return provenanceOf(kind, result, sha256);
  return undefined;
}

/** A record of an earlier release says that there is a disk, but not which. */
function diskOnRecord({ recorded }: Trust): ProbeOptions["onlyDisk"] {
  return recorded && traitsOf(recorded.kind).writer === "tenant" ? recorded.device : null;
}

function resultOf(chosen: ProbeResult, parsed: Parsed | undefined): SearchResult {
  if (chosen.outcome === "unreadable") return { unreadable: chosen.cause };
  if (chosen.outcome === "refused") return { refusal: chosen.refusal };
  if (parsed === undefined) return {};
  const { intent } = parsed;
  return intent.ok ? { intent: intent.value } : { refusal: intent.refusal };
}

/** The first source that holds metadata or fails, or else the first that holds a name. */
export async function chooseSource(results: AsyncIterable<ProbeResult>, contentOf: ContentOf): Promise<ProbeResult> {
  const faults = new Set<string>();
  let best: RawMetadata | undefined;
  for await (const probed of results) {
    for (const fault of probed.diskFaults ?? []) faults.add(fault);
    const result =
      probed.outcome === "found" ? chooseVolume([probed.raw, ...(probed.otherVolumes ?? [])], contentOf) : probed;
    if (result.outcome === "absent") continue;
    // A source that fails ends the search: a later one could describe another machine.
    if (result.outcome === "unreadable") return { outcome: "unreadable", cause: result.cause };
    if (result.outcome === "refused") return { outcome: "refused", refusal: result.refusal };
    const isMetadata = contentOf(result.raw) === "metadata";
    if (isMetadata || best === undefined) best = result.raw;
    if (isMetadata) break;
  }
  if (faults.size === 0) return best ? { outcome: "found", raw: best } : { outcome: "absent" };
  if (best === undefined) return { outcome: "unreadable", cause: listSome([...faults], 3) };
  const warnings = [...(best.warnings ?? []), ...[...faults].map((fault) => `not searched for metadata: ${fault}`)];
  return { outcome: "found", raw: { ...best, warnings } };
}

/**
 * Volumes with metadata come before those with only a name, and the best ones must agree. Only a volume of the first
 * one's kind is returned: CDs and disks are separate sources. A source that is no volume is a list of one.
 */
function chooseVolume(volumes: readonly RawMetadata[], contentOf: ContentOf): ProbeResult {
  const holding = (content: Content) => volumes.filter((volume) => contentOf(volume) === content);
  const withMetadata = holding("metadata");
  const candidates = withMetadata.length > 0 ? withMetadata : holding("name");
  const raw = candidates.find(({ kind }) => kind === volumes[0]?.kind);
  if (raw === undefined) return { outcome: "absent" };
  for (const other of candidates) {
    const differing = differingFiles(raw, other);
    if (differing.length === 0) continue;
    const reason = `ambiguous: two metadata volumes disagree in ${differing.join(", ")}; detach one of them`;
    return { outcome: "refused", refusal: { source: `${raw.origin} and ${other.origin}`, reason } };
  }
  return { outcome: "found", raw };
}

function sameRaw(left: RawMetadata, right: RawMetadata): boolean {
  const labelOf = ({ kind, origin, device, warnings = [] }: RawMetadata) => [kind, origin, device, ...warnings];
  const [ours, theirs] = [left.forTalos?.bytes, right.forTalos?.bytes];
  const isSameForTalos =
    ours?.ok && theirs?.ok ? sameBytes(ours.value, theirs.value) : ours?.ok === theirs?.ok && same(ours, theirs);
  return same(labelOf(left), labelOf(right)) && differingFiles(left, right).length === 0 && isSameForTalos;
}

function differingFiles(left: RawMetadata, right: RawMetadata): string[] {
  const [ours, theirs] = [new Map(Object.entries(left.files)), new Map(Object.entries(right.files))];
  return [...new Set([...ours.keys(), ...theirs.keys()])].filter(
    (name) => !sameBytes(ours.get(name), theirs.get(name)),
  );
}

function sameBytes(left: Uint8Array | undefined, right: Uint8Array | undefined): boolean {
  if (left === undefined || right === undefined || left === right) return left === right;
  return Buffer.compare(left, right) === 0;
}
