import { LIMITS } from "../model/limits.ts";
import { type Field, type Input, type Notes, readDocument } from "./document/field.ts";
import { Refused } from "./document/refused.ts";
import { metadataText } from "./document/text.ts";

/** One file of a source. It is decoded and parsed on first use, as each dialect needs it in another form. */
export class MetadataFile {
  readonly bytes: Uint8Array;
  readonly input: Input;
  readonly #limit: number;
  #text: string | undefined;
  #root: Field | undefined;

  constructor(bytes: Uint8Array, source: string, notes: Notes, limit: number = LIMITS.metadataBytes) {
    this.bytes = bytes;
    this.input = { source, notes };
    this.#limit = limit;
  }

  get text(): string {
    if (this.bytes.length > this.#limit) {
      const reason = `it is past the limit of ${this.#limit / 2 ** 20} MiB`;
      throw new Refused({ source: this.input.source, reason, code: "too-large" });
    }
    this.#text ??= metadataText(this.bytes);
    return this.#text;
  }

  /** The file as a YAML or JSON document. */
  get root(): Field {
    this.#root ??= readDocument(this.text, this.input);
    return this.#root;
  }
}
