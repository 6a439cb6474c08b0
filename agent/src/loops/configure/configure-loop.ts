import { type BackOff, backOffMs } from "../../model/back-off.ts";
import { describeError } from "../../model/error.ts";
import { memoize } from "../../model/memoize.ts";
import { type ConfigureOutcome, STARTING } from "../../model/outcome.ts";
import { keepIfSame } from "../../model/same.ts";
import { versionsOf } from "../../model/snapshot.ts";
import type { Watched } from "../../model/watched.ts";
import { NO_WRITES, type WriteCounts } from "../../model/write-counts.ts";
import type { ActionResult } from "../../plan/actions.ts";
import type { AuditedAction } from "../../plan/changes/audit.ts";
import { readConfig } from "../../plan/config/config-text.ts";
import { decide } from "../../plan/decide.ts";
import { afterRestart } from "../../plan/holders/kernel-entries.ts";
import type { ConcurrentWrites, Inputs, ObservedNode } from "../../plan/inputs.ts";
import type { Memory } from "../../plan/memory.ts";
import type { SourcePolicy } from "../../plan/observe/source-policy.ts";
import { sourcePolicyOf } from "../../plan/observe/source-policy.ts";
import { afterAction } from "../../plan/retries.ts";
import { Cell } from "../../runtime/cell.ts";
import type { Slot } from "../boot-store.ts";
import type { MetadataState } from "../metadata/metadata-loop.ts";
import type { PushedState } from "../metadata/pushed-loop.ts";
import { settingsUnder } from "../observe-node.ts";
import { carryOut, countedWith, type Effects, failureFrom } from "./carry-out.ts";
import { checkConcurrentWrites, isFirstConfigUnsaved } from "./config-writer.ts";
import { configIn } from "./user-data-config.ts";

const AFTER_FAULT: BackOff = { firstMs: 250, longestMs: 30_000 };

export interface ConfigureLoop extends Effects, Pick<Inputs, "identity"> {
  readonly node: Watched<ObservedNode>;
  readonly metadata: Watched<MetadataState>;
  readonly pushes: Watched<PushedState>;
  readonly atShutdown: Watched<Inputs["atShutdown"]>;
  readonly memory: Slot<Memory>;
  /** The process's environment, as `NAME=value` lines. */
  readonly environment: readonly string[];
}

export interface Configurer {
  readonly outcome: Watched<ConfigureOutcome>;
  readonly policy: Watched<SourcePolicy>;
  readonly counts: Watched<WriteCounts>;
}

/** A write of the config and its review both rewrite the list of open writes, so they take turns. */
function queueOf({ type }: AuditedAction): AuditedAction["type"] {
  return type === "review" ? "config" : type;
}

/** Calls `decide` within each event, and starts its actions. A slow action holds up only those of its own holder. */
export function startConfigureLoop(loop: ConfigureLoop, signal: AbortSignal): Configurer {
  const { memory, clock, log } = loop;
  const outcome = new Cell(STARTING);
  const counts = new Cell(NO_WRITES);
  const running = new Set<AuditedAction["type"]>();
  let concurrentWrites: ConcurrentWrites | undefined;
  let cancelTimer: (() => void) | undefined;
  let faults = 0;
  const policy = new Cell(sourcePolicyOf(loop.node.current, memory.current));

  /** A config other than the running one, with its settings. */
  const parsed = memoize(({ text }: { readonly text: string }, _: undefined) => {
    const { config: active } = loop.node.current;
    const read = readConfig(text, active?.ok ? active.value : undefined);
    const config = read.ok ? read.value : undefined;
    return { text, config, settings: settingsUnder(config, loop.environment).settings };
  });

  function readInputs(): Inputs {
    const { identity, sha256 } = loop;
    const node = loop.node.current;
    const { accepted, userData } = loop.metadata.current;
    const { pushed, userData: pushedData } = loop.pushes.current;
    const mayRecover = node.snapshot?.stage === "maintenance" && node.settings.recoverConfig;
    const offeredConfigs = mayRecover
      ? [...(pushedData ?? []), ...(userData ?? [])].flatMap((found) => configIn(found, loop.environment) ?? [])
      : undefined;
    const atShutdown = loop.atShutdown.current;
    const saved = atShutdown && node.snapshot?.config.persistent;
    return {
      node,
      metadata: accepted,
      pushed,
      offeredConfigs,
      atShutdown,
      savedSettings: saved && parsed(saved, undefined).settings,
      concurrentWrites,
      identity,
      outcome: outcome.current,
      sha256,
    };
  }

  function step(): void {
    cancelTimer?.();
    if (signal.aborted) return;
    const now = clock.now();
    let retryAt: number | undefined;
    try {
      const decision = decide(readInputs(), memory.current, now);
      memory.set(decision.memory);
      // The report has to know an address as the node's own before the kernel shows it.
      outcome.set(keepIfSame(outcome.current, decision.outcome));
      policy.set(keepIfSame(policy.current, decision.sources));
      for (const action of decision.actions) if (!running.has(queueOf(action))) void run(action);
      retryAt = decision.retryAt;
      faults = 0;
    } catch (error) {
      outcome.set(keepIfSame(outcome.current, { ...outcome.current, state: "waiting", cause: describeError(error) }));
      retryAt = now + backOffMs(faults++, AFTER_FAULT);
    }
    cancelTimer = retryAt === undefined ? undefined : clock.after(Math.max(1, Math.ceil(retryAt - now)), step);
  }

  async function run(action: AuditedAction): Promise<void> {
    running.add(queueOf(action));
    const result = await (action.type === "review" ? review(action) : carryOut(action, loop, signal)).catch(
      (error: unknown): ActionResult => ({ failure: failureFrom(error) }),
    );
    running.delete(queueOf(action));
    if (signal.aborted) return;
    if (result.failure) log.debug("an action failed", { type: action.type, cause: result.failure.cause });
    if (action.type !== "review") counts.set(countedWith(counts.current, action, result));
    memory.set(afterAction(memory.current, action, result, clock.now()));
    step();
  }

  async function review({ state, asksOrigin }: Extract<AuditedAction, { type: "review" }>): Promise<ActionResult> {
    const beganUnsaved = asksOrigin && (await isFirstConfigUnsaved(loop, state, signal));
    const found = await checkConcurrentWrites(loop, state, signal);
    if (found === undefined) return {};
    concurrentWrites = {
      ...found,
      beganUnsaved,
      versions: versionsOf(state),
      erased: found.erased === undefined ? undefined : { text: found.erased },
      lost: found.lost === undefined ? undefined : parsed({ text: found.lost }, undefined),
    };
    return {};
  }

  memory.set({ ...memory.current, kernel: memory.current.kernel && afterRestart(memory.current.kernel) });
  for (const input of [loop.node, loop.metadata, loop.pushes, loop.atShutdown]) input.subscribe(step, signal);
  signal.addEventListener("abort", () => cancelTimer?.(), { once: true });
  step();
  return { outcome, policy, counts };
}
