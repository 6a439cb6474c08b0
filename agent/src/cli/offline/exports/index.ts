import { chooseSource } from "../../../loops/metadata/search.ts";
import type { ProbeResult } from "../../../model/metadata.ts";
import { attempt } from "../../../parse/document/refused.ts";
import { metadataText } from "../../../parse/document/text.ts";
import { parseSource } from "../../../parse/index.ts";
import { refused } from "../../../sources/collect.ts";
import { decodeValue } from "../../../sources/decode.ts";
import { readGuestinfo, readOvf } from "../../../sources/guestinfo.ts";
import { readGovcJson, readGovcText } from "./govc.ts";
import { readSecret } from "./secret.ts";
import type { Guestinfo } from "./vm-settings.ts";
import { readVmx } from "./vmx.ts";

/** Reads the metadata in another program's description of a VM or a Secret. Undefined for any other file. */
export async function readExport(bytes: Uint8Array, source: string): Promise<ProbeResult | undefined> {
  const text = metadataText(bytes);
  // User data may carry any of these as a file to write.
  if (/^\s*(?:## *template:.*\s+)?#cloud-config/.test(text)) return undefined;
  const read = attempt(
    () => readGovcJson(text, source) ?? readVmx(text, source) ?? readGovcText(text, source) ?? readSecret(text, source),
  );
  if (!read.ok) return refused(read.refusal);
  return read.value instanceof Map ? searchGuestinfo(read.value, source) : read.value;
}

/** The same search as on the VM itself. */
async function searchGuestinfo(guestinfo: Guestinfo, source: string): Promise<ProbeResult> {
  const get = async (key: string) => guestinfo.get(key.toLowerCase());
  async function* probe() {
    yield await readGuestinfo(get);
    yield await readOvf(get);
  }
  const chosen = await chooseSource(probe(), (raw) => parseSource(raw, decodeValue).content);
  const reason = "no metadata found: the VM has none in guestinfo.metadata, guestinfo.userdata or guestinfo.ovfEnv";
  return chosen.outcome === "absent" ? refused({ source, reason }) : chosen;
}
