import { AgentError, NoAnswer } from "../../model/error.ts";
import { LARGE_CONFIG } from "../../model/limits.ts";
import type { Clock, Talos } from "../../model/ports.ts";
import { same } from "../../model/same.ts";
import { type ConfigState, changesBetween, versionsOf } from "../../model/snapshot.ts";
import type { ConcurrentWrites } from "../../plan/inputs.ts";
import { sleep } from "../../runtime/sleep.ts";
import type { Slot, WriteLog } from "../boot-store.ts";
import type { Review } from "./write-review.ts";
import { DISPLACED, reviewWrites, showsStaging } from "./write-review.ts";

// Talos replaces the whole config and has no compare-and-swap. So each write is noted under /run before it is sent,
// and Talos's change history then shows whether it replaced the version that it was planned from.

/** A call that timed out may still take effect, but not this much later. */
const OPEN_WRITE_MS = 5 * 60_000;
/** How long a failed call may still take effect, in case the connection failed and not Talos. */
const FAILED_WRITE_MS = 2000;
const PAUSE_MS = 5;

export interface Writer {
  readonly talos: Talos;
  readonly writes: Slot<WriteLog>;
  readonly clock: Clock;
  readonly sha256: (text: string) => string;
}

function note(writes: Slot<WriteLog>, change: WriteLog): void {
  writes.set({ ...writes.current, ...change });
}

type Pending = Pick<ConcurrentWrites, "pending" | "isStaged">;

/** Checks the open writes. Undefined if Talos is ahead of `state`: the watch is about to show more. */
export async function checkConcurrentWrites(
  writer: Writer,
  state: ConfigState,
  signal: AbortSignal,
): Promise<(Pending & Pick<Review, "lost" | "erased" | "warnings">) | undefined> {
  const { talos, writes, clock } = writer;
  // The config has just been read, and is edited next. For a large one, the hypervisor gets its answers in between.
  if ((state.active?.text.length ?? 0) > LARGE_CONFIG) await sleep(clock, PAUSE_MS, signal);
  const open = writes.current.openWrites ?? [];
  const [since, now] = [open[0]?.checked, versionsOf(state)];
  if (since === undefined || same(since, now))
    return { ...(await pendingChange(writer, state, signal)), warnings: writes.current.displaced ?? [] };
  const askedAt = clock.now();
  const history = await talos.configChangesSince(since, signal);
  const isAhead = history.some(({ id, current }) => current.version > now[id]);
  if (isAhead || changesBetween(since, now) < 0) return undefined;

  const { lost, erased, torn, warnings, landed } = reviewWrites(open, history, writer.sha256);
  const unchecked = history.length < changesBetween(since, now) ? [DISPLACED.unchecked] : [];
  const displaced = [...new Set([...(writes.current.displaced ?? []), ...warnings, ...unchecked])];
  note(writes, { displaced });
  const { pending, isStaged } = torn ? {} : await pendingChange(writer, state, signal);
  const left = open.filter((write) => !landed.includes(write) && askedAt <= write.until);
  // The next check can start from here only if this config is all that is left of the user's changes.
  if (lost === undefined && erased === undefined && (pending === undefined || left.length === 0)) {
    note(writes, { openWrites: left.map((write) => ({ ...write, checked: now })) });
  }
  return { lost, erased, pending, isStaged, warnings: displaced };
}

async function pendingChange(
  { talos, writes, sha256 }: Writer,
  { active, persistent }: ConfigState,
  signal: AbortSignal,
): Promise<Pending> {
  if (active === undefined || persistent?.text === active.text) return {};
  if (persistent !== undefined) {
    const since = { active: Math.max(0, active.version - 3), persistent: persistent.version - 1 };
    const history = await talos.configChangesSince(since, signal).catch(() => []);
    const isStaged = showsStaging(history, persistent, active);
    return { pending: "a config change in try or staged mode is pending", isStaged };
  }
  if (writes.current.firstConfig === undefined) {
    const history = active.version > 1 ? await talos.configChangesSince({ active: 1, persistent: 0 }, signal) : [];
    const first = [active, ...history.map(({ previous }) => previous)].find((config) => config?.version === 1);
    if (first !== undefined) note(writes, { firstConfig: sha256(first.text) });
  }
  // Without the history, go by the version number: a try adds one, and its rollback another.
  const { firstConfig } = writes.current;
  const isTrying = firstConfig === undefined ? active.version % 2 === 0 : firstConfig !== sha256(active.text);
  return isTrying ? { pending: "a config change in try mode is pending" } : {};
}

/** True if Talos's history shows that the boot's first active config was never saved, as with one loaded from STATE. */
export async function isFirstConfigUnsaved(
  { talos }: Writer,
  state: ConfigState,
  signal: AbortSignal,
): Promise<boolean> {
  const { active, persistent } = versionsOf(state);
  if (active < 2 || persistent !== active) return false;
  const history = await talos.configChangesSince({ active: 0, persistent: 0 }, signal);
  const [running, saved] = ["active", "persistent"].map(
    (name) => history.find(({ id, current }) => id === name && current.version === 1)?.current.text,
  );
  return running !== undefined && saved !== undefined && running !== saved;
}

/** Sends `text`, unless the config is no longer as `planned` has it. Returns whether it was sent. */
export async function writeOver(
  { talos, writes, clock }: Writer,
  planned: ConfigState,
  { text, hash, warning }: { readonly text: string; readonly hash: string; readonly warning?: string },
  signal: AbortSignal,
): Promise<boolean> {
  const [over, askedAt] = [versionsOf(planned), clock.now()];
  if (!same(versionsOf(await talos.readConfig(signal)), over)) return false;
  // Attempts that came to nothing would pile up for as long as Talos fails.
  const earlier = (writes.current.openWrites ?? []).filter(
    (write) => askedAt <= write.until || !same(write.over, over),
  );
  const replacesStaged = planned.persistent !== undefined && planned.persistent.text !== planned.active?.text;
  const keepOpen = (ms: number) =>
    note(writes, { openWrites: [...earlier, { over, checked: over, hash, replacesStaged, until: clock.now() + ms }] });
  keepOpen(OPEN_WRITE_MS);
  if (warning) note(writes, { displaced: [...new Set([...(writes.current.displaced ?? []), warning])] });
  try {
    await (planned.active ? talos.applyConfig(text, signal) : talos.applyFirstConfig(text, signal));
  } catch (error) {
    if (error instanceof AgentError && error.code === "refused") note(writes, { openWrites: earlier });
    else if (!(error instanceof NoAnswer)) keepOpen(FAILED_WRITE_MS);
    throw error;
  }
  return true;
}

/** Stages the user's `text` again, unless the config is no longer as `planned` has it. Returns whether it was sent. */
export async function stageOver(
  { talos }: Writer,
  planned: ConfigState,
  { text }: { readonly text: string },
  signal: AbortSignal,
): Promise<boolean> {
  if (!same(versionsOf(await talos.readConfig(signal)), versionsOf(planned))) return false;
  await talos.stageConfig(text, signal);
  return true;
}
