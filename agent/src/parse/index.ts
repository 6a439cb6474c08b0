import type { Intent } from "../model/intent.ts";
import { LIMITS } from "../model/limits.ts";
import type { FoundUserData, RawMetadata } from "../model/metadata.ts";
import { boundWarnings } from "../model/quote.ts";
import { accept, type Result } from "../model/result.ts";
import type { Dialect } from "./dialects/dialect.ts";
import { DIALECTS } from "./dialects/index.ts";
import { readUserData } from "./dialects/user-data/index.ts";
import { emptyNotes } from "./document/field.ts";
import { attempt } from "./document/refused.ts";
import { type Content, type DecodeValue, type IntentDraft, raiseContent } from "./draft.ts";
import { MetadataFile } from "./metadata-file.ts";
import { finishNetwork } from "./network/finish-network.ts";
import { emptyNetworkDraft } from "./network/network.ts";
import { isProxmoxDriveWithoutNics } from "./proxmox-drive.ts";
import { recogniseDialect } from "./recognise.ts";

export type { Content, DecodeValue } from "./draft.ts";

export interface ParsedSource {
  /** Known for a refused source too: an invalid host name alone must not hide another source's metadata. */
  readonly content: Content;
  readonly intent: Result<Intent>;
  readonly userData?: FoundUserData;
}

/** Says what a source's files hold, and what they ask for or why they cannot be used. */
export function parseSource(raw: RawMetadata, decodeValue: DecodeValue): ParsedSource {
  const draft: IntentDraft = {
    raw,
    decodeValue,
    notes: emptyNotes(),
    network: emptyNetworkDraft(),
    content: "nothing",
    redact: [],
    forTalos: raw.forTalos,
  };
  const intent = attempt(() => {
    readFiles(draft);
    return finishIntent(draft);
  });
  const userData = userDataOf(draft);
  if (intent.ok && isProxmoxDriveWithoutNics(intent.value)) {
    const { network: _, ...value } = intent.value;
    return { content: "name", intent: { ok: true, value }, userData };
  }
  // A file that was refused before it showed what it holds may be metadata.
  return { content: !intent.ok && draft.content === "nothing" ? "metadata" : draft.content, intent, userData };
}

function userDataOf({ raw, userData, forTalos }: IntentDraft): FoundUserData | undefined {
  const found = forTalos ?? (userData && { origin: userDataOrigin(raw), bytes: accept(userData) });
  return found && { ...found, provenance: { kind: raw.kind, device: raw.device } };
}

function userDataOrigin({ kind, origin }: RawMetadata): string {
  return kind === "guestinfo" ? "guestinfo.userdata" : `${origin}: user-data`;
}

/** For callers that have one source, and so need not know how it ranks among others. */
export function parseMetadata(raw: RawMetadata, decodeValue: DecodeValue): Result<Intent> {
  return parseSource(raw, decodeValue).intent;
}

function readFiles(draft: IntentDraft): void {
  const { files, origin } = draft.raw;
  function read(dialect: Dialect, file: MetadataFile): void {
    raiseContent(draft, dialect.content);
    dialect.read(draft, file);
  }

  if (files.document) {
    const file = new MetadataFile(files.document, origin, draft.notes);
    read(recogniseDialect(file), file);
  }
  const byName = new Map(Object.entries(files));
  for (const [name, dialect] of Object.entries(DIALECTS)) {
    const bytes = byName.get(name);
    if (bytes === undefined) continue;
    const isWholeSource = name === "metadata" || name === "ovf-env.xml" || origin.endsWith(name);
    // An OVF environment carries the user data too. The limits on metadata and user data hold for its properties.
    const limit = name === "ovf-env.xml" ? LIMITS.vmwareMessageBytes : LIMITS.metadataBytes;
    read(dialect, new MetadataFile(bytes, isWholeSource ? origin : `${origin}: ${name}`, draft.notes, limit));
  }
  // Last, as its host name counts only if the metadata has none.
  const { hostname } = draft;
  if (draft.userData) readUserData(draft, draft.userData, userDataOrigin(draft.raw));
  draft.isNamedByUserData = draft.hostname !== hostname;
}

function finishIntent(draft: IntentDraft): Intent {
  const { raw, notes } = draft;
  const network = finishNetwork(draft.network, notes);
  const intent: Intent = {
    source: { kind: raw.kind, origin: raw.origin },
    instanceId: draft.instanceId,
    hostname: draft.hostname,
    network,
    nameOnly: draft.content !== "metadata" || undefined,
    isNamedByUserData: draft.isNamedByUserData || undefined,
    redact: draft.redact,
    warnings: boundWarnings([...(raw.warnings ?? []), ...notes.warnings]),
    partial: notes.partial || undefined,
  };
  // Drops the undefined fields, so that an Intent equals its own copy under /run.
  return JSON.parse(JSON.stringify(intent)) as Intent;
}
