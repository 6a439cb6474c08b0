import type { Settings } from "./settings.ts";
import type { Snapshot } from "./snapshot.ts";

/** The node as both flows see it. */
export interface NodeState {
  /** Undefined while Talos is away. The other fields then keep their last values. */
  readonly snapshot?: Snapshot;
  readonly settings: Settings;
  /** About the settings. */
  readonly warnings: readonly string[];
}
