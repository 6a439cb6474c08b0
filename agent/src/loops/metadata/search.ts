import type { RawMetadata, Search, SearchResult } from "../../model/metadata.ts";
import type { MetadataSources } from "../../model/ports.ts";
import { same } from "../../model/same.ts";
import { type DecodeValue, parseMetadata } from "../../parse/index.ts";

/** The one way from sources to an Intent, for the service, `inspect` and `plan`. Unchanged bytes are parsed once. */
export function createSearch(sources: Pick<MetadataSources, "probe">, decodeValue: DecodeValue): Search {
  let last: { readonly raw: RawMetadata; readonly result: SearchResult } | undefined;

  function parse(raw: RawMetadata): SearchResult {
    const parsed = parseMetadata(raw, decodeValue);
    return parsed.ok ? { intent: parsed.value, userData: raw.files["user-data"] } : { refusal: parsed.refusal };
  }

  return async (kinds, signal) => {
    for await (const probed of sources.probe(kinds, signal)) {
      if (probed.outcome === "absent") continue;
      if (probed.outcome === "unreadable") return { unreadable: probed.cause };
      if (probed.outcome === "refused") return { refusal: probed.refusal };
      if (last === undefined || !sameRaw(last.raw, probed.raw)) last = { raw: probed.raw, result: parse(probed.raw) };
      return last.result;
    }
    return {};
  };
}

function sameRaw(left: RawMetadata, right: RawMetadata): boolean {
  const names = Object.keys(left.files);
  const sameFile = (name: string) => {
    const [a, b] = [left.files[name], right.files[name]];
    return a?.length === b?.length && a?.every((byte, index) => byte === b?.[index]);
  };
  return left.origin === right.origin && same(names, Object.keys(right.files)) && names.every(sameFile);
}
