import { describeError } from "../model/error.ts";
import { LIMITS } from "../model/limits.ts";
import type { ProbeResult } from "../model/metadata.ts";
import { accept } from "../model/result.ts";
import { decodeValue, tooLarge } from "./decode.ts";
import { addDecoded, conclude, emptyFinding, type Finding, sizeLimit } from "./finding.ts";
import { isBlank, looseText } from "./text.ts";

/** Takes a key without `guestinfo.`. Undefined if it is unset or the machine is not on VMware. */
export type GetGuestinfo = (key: string, signal: AbortSignal) => Promise<Uint8Array | undefined>;
type Get = (key: string) => Promise<Uint8Array | undefined>;

async function collect(finding: Finding, get: Get, key: string, name: string): Promise<void> {
  const value = await get(key);
  if (value === undefined || isBlank(value)) return;
  const encoding = await get(`${key}.encoding`);
  const encodingName = encoding === undefined || isBlank(encoding) ? undefined : looseText(encoding);
  addDecoded(finding, name, value, decodeValue(value, encodingName, `guestinfo.${key}`, sizeLimit(name)));
}

function unreadable(key: string, error: unknown): ProbeResult {
  return { outcome: "unreadable", cause: `guestinfo.${key}: ${describeError(error)}` };
}

export async function readGuestinfo(get: Get): Promise<ProbeResult> {
  const finding = emptyFinding();
  try {
    await collect(finding, get, "metadata", "metadata");
  } catch (error) {
    return unreadable("metadata", error);
  }
  try {
    await collect(finding, get, "userdata", "user-data");
  } catch (error) {
    // Here it is nearly always the machine config, which the agent has no use for.
    finding.warnings.push(`user data is ignored: guestinfo.userdata: ${describeError(error)}`);
  }
  return conclude("guestinfo", "metadata" in finding.files ? "guestinfo.metadata" : "guestinfo.userdata", finding);
}

/** The environment carries user data and metadata as base64, so it may be as large as a VMware message. */
export const MAX_OVF_BYTES = LIMITS.vmwareMessageBytes;

export function ovfLook(xml: Uint8Array | undefined, origin: string): ProbeResult {
  const finding = emptyFinding();
  if (xml !== undefined) {
    addDecoded(finding, "ovf-env.xml", xml, xml.length > MAX_OVF_BYTES ? tooLarge(origin, MAX_OVF_BYTES) : accept(xml));
  }
  return conclude("ovf", origin, finding);
}

export function readOvf(get: Get): Promise<ProbeResult> {
  return get("ovfEnv").then(
    (xml) => ovfLook(xml, "guestinfo.ovfEnv"),
    (error: unknown) => unreadable("ovfEnv", error),
  );
}
