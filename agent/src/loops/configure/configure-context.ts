import type { Ip } from "../../model/address.ts";
import { AgentError } from "../../model/error.ts";
import type { MatchedIntent } from "../../model/intent.ts";
import type { Logger } from "../../model/ports.ts";
import type { Settings } from "../../model/settings.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import type { Machine } from "../../plan/plan-links.ts";
import type { Writer } from "./config-writer.ts";

/** What the steps of the configure loop work with for as long as it runs. */
export interface ConfigureContext extends Writer {
  readonly log: Logger;
  /** The process's environment, as `NAME=value` lines. */
  readonly environment: readonly string[];
  readonly signal: AbortSignal;
  /** The texts that Talos has just refused, by hash, so that they are not sent over and over. */
  readonly refused: Map<string, { readonly cause: string; readonly at: number }>;
}

/** What one pass has read. */
export interface Situation {
  readonly snapshot: Snapshot;
  readonly settings: Settings;
  readonly machine: Machine;
  readonly intent?: MatchedIntent;
  readonly nameOnly?: boolean;
  /** The node's own addresses now, best first. */
  readonly addresses: readonly Ip[];
  readonly holdsVip?: boolean;
}

/** Some refusals pass, such as one for a disk that the config names and that comes late. */
export const REFUSAL_RETRY_MS = 10 * 60_000;

/** Runs `send`, unless Talos has just refused the same text. Returns the cause of a refusal. */
export async function unlessRefused(
  context: ConfigureContext,
  text: string,
  send: () => Promise<void>,
): Promise<string | undefined> {
  const hash = context.sha256(text);
  const { refused, clock } = context;
  for (const [known, { at }] of refused) if (clock.now() - at >= REFUSAL_RETRY_MS) refused.delete(known);
  if (refused.has(hash)) return refused.get(hash)?.cause;
  try {
    await send();
    return undefined;
  } catch (error) {
    if (!(error instanceof AgentError && error.code === "refused")) throw error;
    refused.set(hash, { cause: error.message, at: clock.now() });
    return error.message;
  }
}
