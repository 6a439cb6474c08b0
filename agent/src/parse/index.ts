import type { Intent } from "../model/intent.ts";
import { LIMITS } from "../model/limits.ts";
import type { RawMetadata } from "../model/metadata.ts";
import { boundWarnings, quote } from "../model/quote.ts";
import type { Result } from "../model/result.ts";
import { readInterfaces } from "./dialects/interfaces.ts";
import { readGuestinfo, readNoCloud, readOpenStackMeta } from "./dialects/meta-data.ts";
import { readNetworkConfig } from "./dialects/network-config.ts";
import { readOvf } from "./dialects/ovf.ts";
import { readUserData } from "./dialects/user-data.ts";
import { emptyNotes, type Field, fail, isEmpty, readDocument, textOf } from "./document/field.ts";
import { attempt } from "./document/refused.ts";
import { finishNetwork } from "./network/finish-network.ts";
import { emptyNetwork } from "./network/network.ts";
import { type DecodeValue, openText, type Reading, type TextFile } from "./reading.ts";
import { readAnyDocument } from "./sniff.ts";

export type { DecodeValue } from "./reading.ts";

/** Says what a source's files ask for, or why they cannot be used. */
export function parseMetadata(raw: RawMetadata, decodeValue: DecodeValue): Result<Intent> {
  return attempt(() => {
    const reading: Reading = { decodeValue, notes: emptyNotes(), network: emptyNetwork(), redact: [] };
    readFiles(reading, raw);
    const userData = raw.files["user-data"] ?? reading.userData;
    if (userData)
      readUserData(reading, userData, raw.kind === "guestinfo" ? "guestinfo.userdata" : `${raw.origin}: user-data`);
    const network = finishNetwork(reading.network);
    const nameOnly = Object.keys(raw.files).every((name) => name === "user-data" || name === "overrides") || undefined;
    const intent: Intent = {
      source: { kind: raw.kind, origin: raw.origin },
      instanceId: reading.instanceId,
      hostname: reading.hostname,
      network: nameOnly ? undefined : network,
      nameOnly,
      redact: reading.redact,
      warnings: boundWarnings([...(raw.warnings ?? []), ...reading.notes.warnings]),
      partial: reading.notes.partial || undefined,
    };
    // Drops the undefined fields, so that an Intent equals its own copy under /run.
    return JSON.parse(JSON.stringify(intent)) as Intent;
  });
}

/** One source has one layout. A folder with several is read by the first, in the order of the sources. */
function readFiles(reading: Reading, { files, origin }: RawMetadata): void {
  function open(name: string, limit?: number): TextFile | undefined {
    const bytes = files[name];
    const isWholeSource = name === "metadata" || name === "ovf-env.xml" || origin.endsWith(name);
    return bytes && openText(bytes, isWholeSource ? origin : `${origin}: ${name}`, reading.notes, limit);
  }
  function parse(name: string): Field | undefined {
    const file = open(name);
    const root = file && readDocument(file.text, file.input);
    return root && !isEmpty(root.value) ? root : undefined;
  }

  if (files.document) {
    readAnyDocument(reading, files.document, origin);
  } else if (files.metadata) {
    const root = parse("metadata");
    if (root) readGuestinfo(reading, root);
  } else if (files["ovf-env.xml"]) {
    // It carries the user data too. The limits on metadata and user data hold for its properties.
    const file = open("ovf-env.xml", LIMITS.vmwareMessageBytes);
    if (file) readOvf(reading, file);
  } else {
    const config = parse("network-config") ?? parse("network_data.json");
    const openStack = parse("meta_data.json");
    const pointer = openStack && readOpenStackMeta(reading, openStack);
    const noCloud = parse("meta-data");
    if (noCloud) readNoCloud(reading, noCloud, (config ?? pointer) !== undefined);
    if (config) {
      readNetworkConfig(config, reading.network);
    } else if (pointer) {
      const name = /content\/[\w.-]+$/.exec(textOf(pointer).slice(-64))?.[0];
      const file = (name && open(name)) || fail(pointer, `the file ${quote(textOf(pointer))} is missing`);
      readInterfaces(file.text, file.input, reading.network);
    }
  }
  const overrides = parse("overrides");
  if (overrides) readNoCloud(reading, overrides, true);
}
