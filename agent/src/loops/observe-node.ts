import type { Result } from "../model/result.ts";
import { keepIfSame } from "../model/same.ts";
import type { Snapshot } from "../model/snapshot.ts";
import type { Watched } from "../model/watched.ts";
import { type ParsedSettings, parseSettings } from "../parse/settings.ts";
import { type MachineConfig, readConfig } from "../plan/config/config-text.ts";
import { serviceEnvironment } from "../plan/config/config-values.ts";
import { isSameMachine, type Ledger, readLedger } from "../plan/ledger/ledger.ts";
import { Cell } from "../runtime/cell.ts";
import type { BootMemory } from "./boot-memory.ts";

const SERVICE_NAME = "talos-guest-agent";

/** The latest Snapshot with its config parsed, shared by all loops. */
export interface NodeState extends ParsedSettings {
  /** Undefined while Talos is away. The other fields then keep their last values. */
  readonly snapshot?: Snapshot;
  readonly config?: Result<MachineConfig>;
  readonly ledger?: Ledger;
}

/** The settings in force under `config`. They come from the config itself, as the environment can lag behind it. */
export function settingsUnder(config: MachineConfig | undefined, environment: readonly string[]): ParsedSettings {
  return parseSettings(environment, serviceEnvironment(config?.documents ?? [], SERVICE_NAME) ?? []);
}

export function observeNode(
  snapshots: Watched<Snapshot | undefined>,
  { environment, identity }: { readonly environment: readonly string[]; readonly identity: { readonly uuid?: string } },
  memory: BootMemory,
  signal: AbortSignal,
): Watched<NodeState> {
  const node = new Cell<NodeState>(settingsUnder(undefined, environment));
  let parsedText: string | undefined;
  const observe = (snapshot: Snapshot | undefined) => {
    if (snapshot !== undefined) noteSigns(snapshot, memory);
    const text = snapshot?.config.active?.text;
    if (snapshot === undefined || text === parsedText) return node.set({ ...node.current, snapshot });
    parsedText = text;
    const { config: previous, settings: earlier } = node.current;
    const config = text === undefined ? undefined : readConfig(text, previous?.ok ? previous.value : undefined);
    const parsed = config?.ok ? config.value : undefined;
    const { settings, warnings } = settingsUnder(parsed, environment);
    const read = parsed && readLedger(parsed.documents);
    const ledger = read?.ok ? read.value : undefined;
    // Kept at first sight: the user's next config may come before the configure loop has had a turn.
    if (ledger && isSameMachine(ledger.uuid, identity.uuid ?? snapshot.systemUuid)) memory.update({ ledger });
    node.set({
      snapshot,
      config,
      ledger,
      settings: keepIfSame(earlier, settings),
      warnings,
    });
  };
  snapshots.subscribe(observe, signal);
  observe(snapshots.current);
  return node;
}

/** Keeps what a later Snapshot may no longer show. */
function noteSigns({ stage, services, config: { active, persistent } }: Snapshot, memory: BootMemory): void {
  if (services?.some((id) => id === "kubelet" || id === "etcd") ?? stage === "running")
    memory.update({ hasJoined: true });
  // Talos saves a config from outside STATE as it activates it, so the two resources count up together. One loaded
  // from STATE is not saved again, which leaves `persistent` a version behind for the rest of the boot.
  const savedAsLoaded =
    active !== undefined && persistent?.text === active.text && persistent.version >= active.version;
  if (memory.facts.isNew === undefined && (stage === "maintenance" || savedAsLoaded)) memory.update({ isNew: true });
}
