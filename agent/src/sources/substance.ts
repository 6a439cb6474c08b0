import type { RawMetadata } from "../model/metadata.ts";
import { isCloudConfig } from "./finding.ts";
import { looseText } from "./text.ts";

/**
 * - `metadata`: the source describes the machine, and ends the search.
 * - `extras`: a `#cloud-config` or a name alone, which counts only if no source has metadata.
 * - `nothing`: only what is meant for others, such as a Talos config or another product's vApp properties.
 */
export type Substance = "metadata" | "extras" | "nothing";

export function substanceOf({ files }: RawMetadata): Substance {
  const { "user-data": userData, "ovf-env.xml": ovf, overrides, ...metadata } = files;
  if (Object.keys(metadata).length > 0) return "metadata";
  if (ovf !== undefined) return ovfSubstance(looseText(ovf));
  return overrides !== undefined || (userData !== undefined && isCloudConfig(userData)) ? "extras" : "nothing";
}

/** vSphere writes an OVF environment for every VM made from an OVA, with unset properties as empty values. */
function ovfSubstance(xml: string): Substance {
  let substance: Substance = "nothing";
  for (const element of xml.split("<")) {
    if (!/^(\w+:)?Property\s/.test(element)) continue;
    const key = attribute(element, "key")
      .toLowerCase()
      .replace(/^guestinfo\./, "");
    const value = attribute(element, "value");
    if (value === "") continue;
    if (/^(meta-?data|network-config|(local-)?hostname)$/.test(key)) return "metadata";
    if (/^user-?data$/.test(key) && isCloudConfig(Buffer.from(value))) substance = "extras";
  }
  return substance;
}

function attribute(element: string, name: "key" | "value"): string {
  const match = new RegExp(`[\\s:]${name}\\s*=\\s*(?:"([^"]*)|'([^']*))`).exec(element);
  return (match?.[1] ?? match?.[2] ?? "").trim();
}
