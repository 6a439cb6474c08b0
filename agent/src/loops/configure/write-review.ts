import type { ConfigChange, ConfigVersion, ConfigVersions } from "../../model/snapshot.ts";

// Talos shows an apply as a save and then an activation. A try has only the activation, and a staged change only the
// save. Up to Talos 1.12 the halves of two applies can interleave. The plainest race goes like this:
//
//   the agent reads A          active 1 = A
//   the user applies B         persistent 1 = B, active 2 = B
//   the agent applies A+ours   persistent 2 = A+ours, active 3 = A+ours
//
// The open write says that A+ours was planned from version 1, and the history shows that it replaced version 2. So B
// is `lost`, and the next write is B+ours.

/** A write whose effect on concurrent writers has yet to be checked. */
export interface OpenWrite {
  /** The configs that it was planned from. */
  readonly over: ConfigVersions;
  /** Up to these versions it is known not to have taken effect. */
  readonly checked: ConfigVersions;
  readonly hash: string;
  /** A staged change was pending, and the write was too urgent to wait for it. */
  readonly replacesStaged?: boolean;
  /** It takes effect by then, or never. */
  readonly until: number;
}

export const DISPLACED = {
  try: "a config change in try mode began just as the agent wrote, and was ended early",
  twice: "the config was changed twice just as the agent wrote: check that the first change is still there",
  restaged: "the config was changed just as the agent wrote a staged change back: check the running and the saved one",
  unchecked: "changes made just as the agent wrote could not be checked: see that the latest is still in the config",
} as const;

/** What our writes did to other writers' changes. */
export interface Review {
  /** Another writer's config that has to go back, as it is no longer both running and saved. */
  readonly lost?: string;
  /** A staged config that a write of ours erased, and that nothing has replaced since. */
  readonly erased?: string;
  /** The running and the saved config differ only because two applies interleaved. Nothing is pending. */
  readonly torn: boolean;
  /** About what cannot be put back. */
  readonly warnings: readonly string[];
  /** The writes that have taken effect. */
  readonly landed: readonly OpenWrite[];
}

/** One call that changed the config. Its halves are positions in the history. */
interface Apply {
  readonly text: string;
  readonly write?: OpenWrite;
  /** For one of ours: the latest version of the active config from which this text was planned. */
  readonly plannedFrom?: number;
  readonly saved?: number;
  activated?: number;
  version?: number;
}

type Whole = Required<Pick<Apply, "saved" | "activated" | "version">> & Apply;

const isWhole = (apply: Apply | undefined): apply is Whole =>
  apply?.saved !== undefined && apply.activated !== undefined;

/** `history` follows the last check of the oldest of `writes`. It may lack its first changes. */
export function reviewWrites(
  writes: readonly OpenWrite[],
  history: readonly ConfigChange[],
  sha256: (text: string) => string,
): Review {
  const applies = appliesIn(history, writes, sha256);
  const lastBefore = (half: "saved" | "activated", position = history.length) =>
    applies.find((apply) => apply[half] === history.slice(0, position).findLastIndex(({ id }) => id === ID_OF[half]));
  const ours = applies.filter(isWhole).filter(({ write }) => write);
  const theirs = applies.filter(isWhole).filter(({ write }) => !write);
  const { previous } = history.find(({ id }) => id === "active") ?? {};
  const base = previous?.text;
  // A try's rollback looks like a try, but overwriting it loses nothing. Nor does overwriting a save of the running
  // config. Both have a text that we already know.
  const isKnown = ({ text }: Apply) => text === base || applies.some((apply) => isWhole(apply) && apply.text === text);
  const warnings = new Set<string>();
  // A write that comes very late may replace a config from before the last check.
  const checked = writes[0]?.checked.active ?? 0;
  if (previous?.version === checked) theirs.unshift({ ...previous, saved: -1, activated: -1 });
  else if (ours.some(({ plannedFrom = 0 }) => plannedFrom < checked)) warnings.add(DISPLACED.unchecked);
  // When someone else sends the very text that we sent, the later of the two applies may be ours.
  const wasSent = (sent: string, by: Whole) => ours.some(({ text, saved }) => text === sent && saved <= by.saved);
  let erased: string | undefined;
  for (const write of applies.filter(isWhole).filter((apply) => wasSent(apply.text, apply))) {
    const [running, saved] = [lastBefore("activated", write.activated), lastBefore("saved", write.saved)];
    if (running && !isWhole(running) && !isKnown(running)) warnings.add(DISPLACED.try);
    const isStaged = saved ? !isWhole(saved) && !saved.write && !isKnown(saved) : write.write?.replacesStaged;
    // Any later apply of the user's would have replaced the staged change anyway, and so does staging it again.
    const later = applies.filter((apply) => !apply.write && (apply.saved ?? -1) > write.saved);
    const staged = isStaged ? (saved?.text ?? history[write.saved]?.previous?.text) : undefined;
    if (staged !== undefined && later.length === 0) erased = staged;
    // Staging it again can cross a change too: it replaces a saved config, and cancels the rollback of a try.
    const again = later.find((apply) => !isWhole(apply) && apply.text === staged);
    const tried = again && lastBefore("activated", again.saved);
    if (again && (again !== later[0] || (tried && !isWhole(tried) && !isKnown(tried))))
      warnings.add(DISPLACED.restaged);
  }

  let lost: string | undefined;
  for (const [index, change] of theirs.entries()) {
    const next = theirs[index + 1];
    if (next && next.text !== change.text && wasSent(next.text, change)) warnings.add(DISPLACED.twice);
    const isLater = ({ saved, activated }: Whole) => saved > change.saved || activated > change.activated;
    const last = ours.findLast((write) => isLater(write) && (!next || write.activated < next.activated));
    if (last === undefined || (last.plannedFrom ?? 0) >= change.version || last.text === change.text) continue;
    // If another change followed, we cannot restore this one. It may be lost, as a patch would have built on our write.
    if (next === undefined) lost = change.text;
    else if (next.text !== change.text) warnings.add(DISPLACED.twice);
  }
  // A try that was rolled back leaves the last whole apply running.
  const running = [...ours, ...theirs].sort((a, b) => a.activated - b.activated).at(-1);
  const saved = lastBefore("saved");
  const torn = isWhole(saved) && running?.text === lastBefore("activated")?.text && running?.text !== saved.text;
  return {
    lost: lost ?? (torn ? running?.text : undefined),
    erased,
    torn,
    warnings: [...warnings],
    landed: ours.flatMap(({ write }) => write ?? []),
  };
}

/** True if the latest changes show that `saved` was staged, and that `running` is no try. */
export function showsStaging(history: readonly ConfigChange[], saved: ConfigVersion, running: ConfigVersion): boolean {
  const at = history.findIndex(({ id, current }) => id === "persistent" && current.version === saved.version);
  if (at < 0) return false;
  const later = history.slice(at + 1);
  if (later.length === 0) return true;
  // With no earlier change in the list, some later ones may be missing from it too.
  if (at === 0 || later.some(({ current }) => current.text === saved.text)) return false;
  // A try since then has been rolled back, or the staging fell between the two halves of an apply.
  return [later[0]?.previous, history[at]?.previous].some((config) => config?.text === running.text);
}

const ID_OF = { saved: "persistent", activated: "active" } as const;

/** Pairs the halves. A write accounts for one apply at most: the user may apply the very same text later. */
function appliesIn(
  history: readonly ConfigChange[],
  writes: readonly OpenWrite[],
  sha256: (text: string) => string,
): Apply[] {
  const applies: Apply[] = [];
  let activeVersion = (history.find(({ id }) => id === "active")?.current.version ?? Number.POSITIVE_INFINITY) - 1;
  const begin = (text: string, saved: number): Apply => {
    const hash = sha256(text);
    const alike = writes.filter((write) => write.hash === hash && write.over.active <= activeVersion);
    const write = alike.findLast((write) => !applies.some((apply) => apply.write === write));
    const apply = { text, saved, write, plannedFrom: write && alike.at(-1)?.over.active };
    applies.push(apply);
    return apply;
  };
  for (const [position, { id, current }] of history.entries()) {
    const { text, version } = current;
    const before = history[position - 1];
    if (id === "persistent") {
      const endsFirst = version === 1 && before?.current.version === 1 && before.current.text === text;
      if (!endsFirst) begin(text, position);
      continue;
    }
    const staged = applies.findLast((apply) => !apply.write && apply.saved !== undefined);
    const awaiting = [...applies.filter(({ write }) => write), ...(staged ? [staged] : [])];
    const half = awaiting.find((apply) => apply.activated === undefined && apply.text === text);
    // Talos takes a boot's first config the other way round: the save follows.
    const apply = half ?? (version === 1 ? begin(text, position + 1) : undefined);
    if (apply) Object.assign(apply, { activated: position, version });
    else applies.push({ text, activated: position, version });
    activeVersion = version;
  }
  return applies;
}
