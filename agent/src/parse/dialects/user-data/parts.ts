import { isCloudConfig } from "../../../model/cloud-config.ts";
import { LIMITS } from "../../../model/limits.ts";
import { emptyNotes, itemsOf, readDocument } from "../../document/field.ts";
import { attempt } from "../../document/refused.ts";
import { peekLast } from "../../document/section.ts";
import { metadataText } from "../../document/text.ts";
import type { DecodeValue } from "../../draft.ts";

// User data may wrap its `#cloud-config` in MIME parts or in a `#cloud-config-archive`.

const MOST_PARTS = 32;
const MOST_LEVELS = 4;
/** Bounds the YAML of all archives together. */
const MOST_PARSED = 256 * 1024;
/** cloud-init tells what a part of these types is by its first line. */
const VAGUE_TYPES = /^(?:text\/(?:plain|x-not-multipart|jinja2)|application\/(?:x-)?gzip)$/;

interface Part {
  /** In lower case. Undefined if none is stated. */
  readonly type?: string;
  readonly text: string;
}

export function mayHoldCloudConfig(text: string): boolean {
  return isCloudConfig(text) || isArchive(text) || isMultipart(text);
}

function isArchive(text: string): boolean {
  return /^#cloud-config-archive(?:\s|$)/i.test(text.trimStart().slice(0, 32));
}

function isMultipart(text: string): boolean {
  return (
    /^(?:Content-Type:|MIME-Version:|From )/i.test(text) && /^Content-Type: *multipart\//im.test(text.slice(0, 1024))
  );
}

/** The cloud-configs in user data, in order. */
export function cloudConfigsIn(userData: string, decodeValue: DecodeValue): string[] {
  let [partsLeft, charactersLeft] = [MOST_PARTS, MOST_PARSED];
  function open({ type = "text/plain", text }: Part, level: number): string[] {
    const isVague = VAGUE_TYPES.test(type);
    if (type === "text/cloud-config" || (isVague && isCloudConfig(text))) return [text];
    let parts: Part[] = [];
    if (level === MOST_LEVELS) return [];
    if (type === "text/cloud-config-archive" || (isVague && isArchive(text))) {
      charactersLeft -= text.length;
      if (charactersLeft >= 0) parts = archiveParts(text).slice(0, partsLeft);
    } else if (isVague && isMultipart(text)) {
      parts = mimeParts(text, partsLeft, decodeValue);
    }
    partsLeft -= parts.length;
    return parts.flatMap((part) => open(part, level + 1));
  }
  return open({ text: userData }, 0);
}

function mimeParts(text: string, most: number, decodeValue: DecodeValue): Part[] {
  const boundary = /boundary="?([^"\n;]+)/i.exec(text.slice(0, 1024))?.[1]?.trim();
  if (boundary === undefined) return [];
  const pieces = text.split(`\n--${boundary}`, most + 1).slice(1);
  return pieces.flatMap((piece) => {
    const split = piece.search(/\n[ \t]*\n/);
    // Two dashes close the last part.
    if (split < 0 || piece.startsWith("--")) return [];
    const [headers, body] = [piece.slice(0, split), piece.slice(piece.indexOf("\n", split + 1) + 1)];
    const type = /^Content-Type: *([^\s;]+)/im.exec(headers)?.[1]?.toLowerCase();
    if (type?.startsWith("multipart/")) return { text: piece.slice(piece.search(/^Content-Type:/im)) };
    if (!/^Content-Transfer-Encoding: *base64/im.test(headers)) return { type, text: body };
    const bytes = decodeValue(new TextEncoder().encode(body), "base64", "user data", LIMITS.userDataBytes / MOST_PARTS);
    return bytes.ok ? { type, text: metadataText(bytes.value) } : [];
  });
}

/** An archive is a list of texts, or of maps with a `content` and perhaps a `type`. A damaged one has no parts. */
function archiveParts(archive: string): Part[] {
  const items = attempt(() => itemsOf(readDocument(archive, { source: "user data", notes: emptyNotes() })));
  return (items.ok ? items.value : []).flatMap((item) => {
    const [type, text] = [peekLast(item, "type")?.value, (peekLast(item, "content") ?? item).value];
    if (typeof text !== "string") return [];
    if (typeof type === "string" && type !== "") return { type: type.trim().toLowerCase(), text };
    // Without a type, it is a cloud-config unless its first line says otherwise.
    const isOther = /^\s*#(?:!|include|part-handler|cloud-boothook|cloud-config-|upstart-job)/i.test(text);
    return { type: isOther ? undefined : "text/cloud-config", text };
  });
}
