import { AgentError } from "../model/error.ts";
import type { Clock, Talos } from "../model/ports.ts";
import type { ConfigChange, ConfigState, ConfigVersion } from "../model/snapshot.ts";
import type { BootMemory, OpenWrite } from "./boot-memory.ts";

// Talos replaces the whole config and has no compare-and-swap. So each write is noted under /run before it is sent,
// and Talos's change history then shows whether it replaced the version that it was planned from.

/** A call that timed out may still take effect, but not this much later. */
const OPEN_WRITE_MS = 5 * 60_000;

export interface Writer {
  readonly talos: Talos;
  readonly memory: BootMemory;
  readonly clock: Clock;
  readonly sha256: (text: string) => string;
}

/** Says what another writer has in flight: a write now would make a try permanent, or erase a staged change. */
export async function pendingChange(
  writer: Writer,
  { active, persistent }: ConfigState,
  signal: AbortSignal,
): Promise<string | undefined> {
  if (active === undefined) return undefined;
  if (persistent !== undefined) {
    return persistent.text === active.text ? undefined : "a config change in try or staged mode is pending";
  }
  const { memory, sha256 } = writer;
  if (memory.facts.firstConfig === undefined) {
    const first =
      active.version <= 1
        ? active
        : (await changesSince(writer, 1, signal))?.find(({ id }) => id === "active")?.previous;
    if (first !== undefined) memory.update({ firstConfig: sha256(first.text) });
  }
  // With no history left, the count has to do: a try and its rollback each add a version.
  const { firstConfig } = memory.facts;
  const isTrying = firstConfig === undefined ? active.version % 2 === 0 : firstConfig !== sha256(active.text);
  return isTrying ? "a config change in try mode is pending" : undefined;
}

/** Sends `text`, unless the config is no longer as `planned` has it. Returns whether it was sent. */
export async function writeOver(
  writer: Writer,
  planned: ConfigState,
  text: string,
  signal: AbortSignal,
): Promise<boolean> {
  const { talos, memory } = writer;
  const hash = writer.sha256(text);
  const { active, persistent } = await talos.readConfig(signal);
  if (!active || active.version !== planned.active?.version || persistent?.version !== planned.persistent?.version)
    return false;
  const write = { version: active.version, hash, at: writer.clock.now() };
  memory.update({ openWrites: [...(memory.facts.openWrites ?? []), write] });
  try {
    await talos.applyConfig(text, signal);
  } catch (error) {
    if (error instanceof AgentError && error.code === "refused") close(memory, write);
    throw error;
  }
  return true;
}

/**
 * Checks the open writes; to be called with nothing pending. Returns the config of another writer that one of them
 * replaced, if the active config is still that write: planning from it merges it back. The write stays open till then.
 */
export async function findLostConfig(
  writer: Writer,
  { active }: ConfigState,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { memory, clock, sha256 } = writer;
  const open = memory.facts.openWrites ?? [];
  const oldest = Math.min(...open.map((write) => write.version));
  if (active === undefined || active.version <= oldest) return undefined;
  const changes = await changesSince(writer, oldest, signal);
  const history = changes?.map(({ id, current }) => ({ id, ...current, hash: sha256(current.text) })) ?? [];
  const ours = new Set(open.map((write) => write.hash));
  let lost: string | undefined;
  for (const write of open) {
    const outcome = outcomeOf(write, history, ours);
    const warnings = [...(memory.facts.displaced ?? []), ...(outcome?.warnings ?? [])];
    if (warnings.length > 0) memory.update({ displaced: [...new Set(warnings)] });
    if (outcome?.lost !== undefined) lost = outcome.lost;
    else if (outcome || changes === undefined || clock.now() - write.at > OPEN_WRITE_MS) close(memory, write);
  }
  return lost;
}

interface Recorded extends ConfigVersion {
  readonly id: keyof ConfigState;
  readonly hash: string;
}

/** What `write` did to other writers' changes, or undefined if it has not taken effect. */
function outcomeOf(
  write: OpenWrite,
  history: readonly Recorded[],
  ours: ReadonlySet<string>,
): { readonly lost?: string; readonly warnings: string[] } | undefined {
  const activations = history.filter(({ id, version }) => id === "active" && version > write.version);
  const saves = history.filter(({ id }) => id === "persistent");
  const isWrite = ({ hash }: Recorded) => hash === write.hash;
  if (!activations.some(isWrite)) return undefined;
  const warnings: string[] = [];
  // Only a change that was both saved and activated can be merged back: we never write in try or staged mode.
  const earlierSaves = saves.slice(0, Math.max(0, saves.findLastIndex(isWrite)));
  const wasSaved = ({ hash }: Recorded) => earlierSaves.some((save) => save.hash === hash);
  const overwritten = activations[activations.findIndex(isWrite) - 1];
  if (overwritten && !ours.has(overwritten.hash) && !wasSaved(overwritten)) {
    warnings.push("a config change in try mode began just as the agent wrote, and was ended early");
  }
  const staged = earlierSaves.at(-1);
  if (staged && !history.some(({ id, hash }) => id === "active" && hash === staged.hash)) {
    warnings.push("a config change was staged just as the agent wrote, and was erased: stage it again");
  }
  const landing = activations.findLastIndex(isWrite);
  const lost = activations.slice(0, landing).findLast((change) => !ours.has(change.hash) && wasSaved(change));
  const successor = activations[landing + 1];
  if (lost && successor && !ours.has(successor.hash)) {
    warnings.push("the config was changed twice just as the agent wrote: check that the first change is still there");
  }
  return { lost: successor ? undefined : lost?.text, warnings };
}

function close(memory: BootMemory, write: OpenWrite): void {
  memory.update({ openWrites: memory.facts.openWrites?.filter((other) => other !== write) });
}

async function changesSince(
  { talos }: Writer,
  version: number,
  signal: AbortSignal,
): Promise<readonly ConfigChange[] | undefined> {
  try {
    return await talos.configChangesSince(version, signal);
  } catch (error) {
    if (error instanceof AgentError && error.code === "unsupported") return undefined;
    throw error;
  }
}
