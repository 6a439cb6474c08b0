import { describeRefusal } from "../../model/result.ts";
import { printable } from "../logger.ts";
import { type InputOptions, loadIntent } from "./inspect-input.ts";
import { intentJson } from "./inspect-json.ts";
import { intentTable } from "./inspect-table.ts";

/** The `inspect` command. */
export async function inspect(options: InputOptions & { readonly json: boolean }): Promise<number> {
  const loaded = await loadIntent(options);
  if (!loaded.ok) {
    const error = printable(describeRefusal(loaded.refusal));
    if (options.json) process.stdout.write(`${JSON.stringify({ error })}\n`);
    process.stderr.write(`error: ${error}\n`);
    return 1;
  }
  const { intent } = loaded.value;
  for (const warning of intent.warnings) process.stderr.write(`warning: ${printable(warning)}\n`);
  process.stdout.write(options.json ? `${JSON.stringify(intentJson(intent), undefined, 2)}\n` : intentTable(intent));
  return 0;
}
