import type { Content, IntentDraft } from "../draft.ts";
import type { MetadataFile } from "../metadata-file.ts";

/** What a dialect is told of a file that came without a conventional name. */
export interface UnnamedFile {
  readonly file: MetadataFile;
  /** The first line that is neither blank nor a comment. */
  readonly firstStatement: string;
  /** True if the file is a YAML or JSON map with one of these keys. */
  has(...keys: readonly string[]): boolean;
  /** Like `has`, but a misspelling counts too. */
  hasLike(...keys: readonly string[]): boolean;
}

/** One format of metadata file. */
export interface Dialect {
  /** What a source holds if it has this file. `read` may raise that by what it finds. */
  readonly content: Content;
  recognises(unnamed: UnnamedFile): boolean;
  /** Adds what the file says to the draft, or throws `Refused`. */
  read(draft: IntentDraft, file: MetadataFile): void;
}
