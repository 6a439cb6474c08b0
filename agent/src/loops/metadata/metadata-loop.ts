import type { Search, SourceKind } from "../../model/metadata.ts";
import type { Clock, Logger, MetadataSources } from "../../model/ports.ts";
import { same } from "../../model/same.ts";
import { allowedSources } from "../../model/settings.ts";
import type { Watched } from "../../model/watched.ts";
import { Cell } from "../../runtime/cell.ts";
import { runWakeLoop } from "../../runtime/wake-loop.ts";
import type { AcceptedLook, BootMemory } from "../boot-memory.ts";
import type { NodeState } from "../observe-node.ts";

// Nothing announces a new guestinfo value or a disc in a drive, so sources are probed again while they may count.
const SHORTEST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 10_000;
const LIVE_PAUSE_MS = 5_000;

export interface MetadataState {
  /** Undefined until the first look has ended. */
  readonly look?: AcceptedLook;
  /** Secret, and kept only while the node has no config: it may hold one. */
  readonly userData?: Uint8Array;
}

export interface MetadataLoop {
  readonly search: Search;
  readonly onArrival: MetadataSources["onArrival"];
  readonly node: Watched<NodeState>;
  readonly memory: BootMemory;
  readonly clock: Clock;
  readonly log: Logger;
}

export function sourcesOf(node: NodeState, memory: BootMemory): readonly SourceKind[] {
  return allowedSources(node.settings, (node.ledger ?? memory.facts.ledger)?.source);
}

/** False if the look would have to be made again to say anything about `kinds`. */
export function answersFor(look: AcceptedLook, kinds: readonly SourceKind[]): boolean {
  if (same(look.kinds, kinds)) return true;
  if (look.nameOnly && look.intent && !kinds.includes(look.intent.source.kind)) return false;
  if (look.intent === undefined || look.nameOnly)
    return !look.refusal && !look.unreadable && kinds.every((kind) => look.kinds.includes(kind));
  const position = kinds.indexOf(look.intent.source.kind);
  const passedOver = look.kinds.slice(0, look.kinds.indexOf(look.intent.source.kind));
  return position >= 0 && kinds.slice(0, position).every((kind) => passedOver.includes(kind));
}

/**
 * Decides when metadata is accepted. Pods can write guestinfo and attach volumes, so that is at the first look in a
 * boot and then only until the kubelet starts, unless `FOLLOW=live`.
 */
export function startMetadataLoop(loop: MetadataLoop, signal: AbortSignal): Watched<MetadataState> {
  const { node, memory, clock } = loop;
  const state = new Cell<MetadataState>({ look: memory.facts.look });
  let dueAt = 0;
  let pause = SHORTEST_PAUSE_MS;

  const isOpen = () =>
    node.current.snapshot !== undefined && (node.current.settings.follow === "live" || !memory.facts.hasJoined);
  const publish = (look: AcceptedLook, userData: Uint8Array | undefined) => {
    memory.update({ look });
    if (!same(look, state.current.look) || userData !== state.current.userData) state.set({ look, userData });
  };

  const pass = async (): Promise<number | undefined> => {
    const kinds = sourcesOf(node.current, memory);
    const knowsConfig = node.current.config !== undefined;
    const { look } = state.current;
    const earlier = look !== undefined && answersFor(look, kinds) ? look : undefined;
    // A look made before the ledger was known may have been spoilt by a source that the ledger rules out.
    const isFirst = look === undefined || (look.provisional && earlier === undefined && knowsConfig);
    if (earlier && knowsConfig) publish({ ...earlier, provisional: false }, undefined);
    if (!isFirst && !isOpen()) return undefined;
    if (earlier !== undefined && clock.now() < dueAt) return dueAt - clock.now();

    dueAt = Number.POSITIVE_INFINITY;
    const { userData, ...found } = await loop.search(kinds, signal).finally(() => {
      // A device that arrived during the look has set the time already.
      dueAt = Math.min(dueAt, clock.now() + pause);
      pause = Math.min(pause * 2, node.current.settings.follow === "live" ? LIVE_PAUSE_MS : LONGEST_PAUSE_MS);
    });
    if (!isFirst && !isOpen()) return undefined;
    const outcome = { ...found, nameOnly: found.intent?.nameOnly };
    // A source that has gone, or fails for now, takes nothing back.
    if (weightOf(outcome) >= weightOf(earlier ?? {})) {
      publish({ kinds, provisional: !knowsConfig, ...outcome }, userData);
    }
    return dueAt - clock.now();
  };

  const arrivals = {
    subscribe: (wake: (value: unknown) => void) =>
      loop.onArrival(() => {
        // The device node comes first; its sysfs entry and its medium may take a moment more.
        dueAt = 0;
        pause = SHORTEST_PAUSE_MS;
        wake(undefined);
      }, signal),
  };
  void runWakeLoop({ name: "metadata", clock, log: loop.log, inputs: [node, arrivals], pass }, signal);
  return state;
}

function weightOf({ intent, nameOnly, refusal }: Pick<AcceptedLook, "intent" | "nameOnly" | "refusal">): number {
  return nameOnly ? 1 : intent || refusal ? 2 : 0;
}
