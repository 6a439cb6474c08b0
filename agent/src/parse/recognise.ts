import type { Dialect, UnnamedFile } from "./dialects/dialect.ts";
import { DIALECTS } from "./dialects/index.ts";
import { fail } from "./document/field.ts";
import { attempt } from "./document/refused.ts";
import { hasKeyLike, peekLast } from "./document/section.ts";
import type { MetadataFile } from "./metadata-file.ts";

/** Tells the dialect of a file by its contents, or refuses the file. */
export function recogniseDialect(file: MetadataFile): Dialect {
  const { text, input } = file;
  if (text.startsWith("#!")) fail({ value: "", line: 1, input }, "this is a script, not metadata");
  const parsed = attempt(() => file.root);
  const unnamed: UnnamedFile = {
    file,
    firstStatement: /^[ \t]*[^\s#].*/m.exec(text)?.[0].trim() ?? "",
    has: (...keys) => parsed.ok && keys.some((key) => peekLast(parsed.value, key)),
    hasLike: (...keys) => parsed.ok && hasKeyLike(parsed.value, keys),
  };
  const dialect = Object.values(DIALECTS).find(({ recognises }) => recognises(unnamed));
  if (dialect !== DIALECTS["user-data"] && unnamed.has("machine", "cluster", "apiVersion")) {
    fail(file.root, "this is a machine config or a manifest, not metadata");
  }
  if (dialect !== undefined) return dialect;
  if (file.root.value === "") fail(file.root, "the file is empty");
  return fail(file.root, "this is no known kind of metadata: it names no host and has no network config");
}
