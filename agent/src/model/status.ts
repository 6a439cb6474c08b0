import type { Ip } from "./address.ts";
import type { ChannelName } from "./channel.ts";
import type { SourceStatuses } from "./source-status.ts";

export type State = "waiting" | "applied" | "nothing-to-do" | "degraded" | "refused";

export interface ChannelStatus {
  /** `yielded`: another agent serves the channel. */
  readonly state: "absent" | "connected" | "reconnecting" | "yielded";
  readonly detail?: string;
}

/** The content of status.json. Its keys are a public interface. */
export interface Status {
  readonly state: State;
  readonly cause: string;
  /** Where the metadata in use came from. */
  readonly source: string | null;
  readonly addresses: readonly Ip[];
  readonly vips: readonly Ip[];
  readonly channels: Readonly<Record<ChannelName | "talos", ChannelStatus>>;
  readonly warnings: readonly string[];
  /** Every kind of source, in the order of the search. Empty until Talos first answers. */
  readonly sources: SourceStatuses;
}
