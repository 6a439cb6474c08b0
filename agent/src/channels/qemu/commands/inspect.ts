import { intentJson } from "../../../model/intent-json.ts";
import { intentTable } from "../../../model/intent-table.ts";
import { printable } from "../../../model/quote.ts";
import { describeSources } from "../../../model/source-status.ts";
import type { NodeView } from "../../../model/view.ts";

/** `talos-guest-agent inspect` from the agent's state: what the metadata in use means, and what each source gave. */
export function inspectFromState({ intent, status }: NodeView, json: boolean): { exitCode: number; output: string } {
  const { state, cause, sources } = status;
  const exitCode = intent === undefined ? 1 : 0;
  const error = state === "waiting" ? `waiting ${cause}` : cause;
  if (json) {
    const meaning = intent === undefined ? { error } : intentJson(intent);
    return { exitCode, output: `${JSON.stringify({ ...meaning, sources }, null, 2)}\n` };
  }
  const lines = (label: string, texts: readonly string[]) => texts.map((text) => `${label}: ${printable(text)}\n`);
  const paragraphs = [
    intent === undefined ? lines("error", [error]) : [intentTable(intent)],
    [...lines("sources", describeSources(sources)), ...lines("warning", intent?.warnings ?? [])],
  ];
  return { exitCode, output: paragraphs.map((paragraph) => paragraph.join("")).join("\n") };
}
