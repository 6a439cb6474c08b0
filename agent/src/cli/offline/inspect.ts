import { intentJson } from "../../model/intent-json.ts";
import { intentTable } from "../../model/intent-table.ts";
import { printable } from "../../model/quote.ts";
import { describeRefusal } from "../../model/result.ts";
import { describeSources } from "../../model/source-status.ts";
import { findMetadata, type InputOptions, tieToLinks } from "./inspect-input.ts";
import { type TalosReader, talosReaderOf } from "./talos-reader/index.ts";

/** The `inspect` command. */
export async function inspect(options: InputOptions & { readonly json: boolean }): Promise<number> {
  const { intent: found, raw, sources } = await findMetadata(options);
  const loaded = found.ok ? tieToLinks(found.value, options) : found;
  const tell = (label: string, lines: readonly string[]) => {
    for (const line of lines) process.stderr.write(`${label}: ${printable(line)}\n`);
  };
  if (!loaded.ok) {
    const error = printable(describeRefusal(loaded.refusal));
    tell("error", [error]);
    if (options.json) process.stdout.write(`${JSON.stringify({ error, sources })}\n`);
    else tell("sources", describeSources(sources));
    return 1;
  }
  const { intent, unmatched } = loaded.value;
  const talosReader = raw && talosReaderOf(raw, unmatched, intent);
  tell("warning", intent.warnings);
  if (options.json) {
    process.stdout.write(`${JSON.stringify({ ...intentJson(intent), talosReader, sources }, undefined, 2)}\n`);
    return 0;
  }
  process.stdout.write(intentTable(intent));
  tell("sources", describeSources(sources));
  tell("note", talosReader ? describeMisses(talosReader) : []);
  return 0;
}

function describeMisses({ platform, misses }: TalosReader): string[] {
  const reader = platform === null ? "Talos alone" : `Talos's own reader on ${platform}`;
  return misses.map((part) => `${reader} would miss ${part}`);
}
