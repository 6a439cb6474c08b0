import { AgentError, describeError } from "../../model/error.ts";
import type { KernelItem, KernelNetwork } from "../../model/kernel-network.ts";
import type { Logger } from "../../model/ports.ts";
import type { Holder, WriteCounts } from "../../model/write-counts.ts";
import type { ActionResult } from "../../plan/actions.ts";
import type { AuditedAction } from "../../plan/changes/audit.ts";
import { sleep } from "../../runtime/sleep.ts";
import { stageOver, type Writer, writeOver } from "./config-writer.ts";

export interface Effects extends Writer {
  readonly kernel: KernelNetwork;
  readonly log: Logger;
}

type Change = Exclude<AuditedAction, { type: "review" }>;

const ITEMS_AT_ONCE = 50;
const WRITTEN = {
  change: "config updated",
  repair: "config repaired",
  merge: "merged a concurrent config change back",
  restage: "staged the pending config change again",
  first: "applied the machine config from the user data",
  recover: "applied the machine config from the user data",
} as const;
const HOLDER: Readonly<Record<Change["type"], Holder>> = {
  config: "config",
  network: "META",
  record: "record",
  kernel: "kernel",
};

/** Makes one change that `decide` has asked for, and logs what it added and removed. */
export async function carryOut(action: Change, effects: Effects, signal: AbortSignal): Promise<ActionResult> {
  const result = await send(action, effects, signal);
  if (result.wasDropped) return result;
  const holder = HOLDER[action.type];
  for (const { item, reason, source = action.source } of action.removals)
    effects.log.info(`removing ${item}: ${reason}`, { source, from: holder });
  for (const { item, reason, source = action.source } of madeAdditions(action, result))
    effects.log.info(`adding ${item}: ${reason}`, { source, to: holder });
  if (action.type === "config") effects.log.info(WRITTEN[action.purpose]);
  return result;
}

/** The kernel may have had an item already, or may refuse it. */
function madeAdditions(action: Change, { found = [], failed = [] }: ActionResult): Change["additions"] {
  if (action.type !== "kernel") return action.additions;
  const notMade = [...found, ...failed];
  return action.add.flatMap((item, at) => (notMade.includes(item) ? [] : (action.additions[at] ?? [])));
}

/** `counts` with this action, if it has changed something. */
export function countedWith(counts: WriteCounts, action: Change, result: ActionResult): WriteCounts {
  const { wasDropped, failure, found = [], failed = [] } = result;
  const isMade =
    action.type === "kernel"
      ? action.add.length + action.remove.length > found.length + failed.length
      : !wasDropped && !failure;
  if (!isMade) return counts;
  const holder = HOLDER[action.type];
  const isRepair = action.type === "config" && action.purpose === "repair";
  return {
    writes: { ...counts.writes, [holder]: counts.writes[holder] + 1 },
    repairs: counts.repairs + Number(isRepair),
  };
}

async function send(action: Change, effects: Effects, signal: AbortSignal): Promise<ActionResult> {
  switch (action.type) {
    case "config": {
      const write = action.purpose === "restage" ? stageOver : writeOver;
      return { wasDropped: !(await write(effects, action.over, action, signal)) };
    }
    case "network":
    case "record":
      await effects.talos.setMeta(action.key, action.value, signal);
      return {};
    case "kernel":
      return changeKernel(action, effects, signal);
  }
}

/** One item that fails, such as a route whose gateway needs a lease, does not keep the others out. */
async function changeKernel(
  { add, remove }: Extract<Change, { type: "kernel" }>,
  { kernel, clock }: Effects,
  signal: AbortSignal,
): Promise<ActionResult> {
  const found: KernelItem[] = [];
  const failed: KernelItem[] = [];
  let failure: ActionResult["failure"];
  // Removals come first: the kernel deletes a subnet's later IPv4 addresses together with its first.
  // A route goes last, unless a new one needs its place, so that a change of metric leaves no gap.
  const goesLast = (old: KernelItem) =>
    old.kind === "route" &&
    !add.some((item) => item.kind === "route" && item.to === old.to && item.metric === old.metric);
  const items = [...remove.filter((old) => !goesLast(old)), ...add, ...remove.filter(goesLast)];
  for (const [index, item] of items.entries()) {
    // The kernel answers at once, so without a pause thousands of routes would keep Talos's replies waiting.
    if (index > 0 && index % ITEMS_AT_ONCE === 0) await sleep(clock, 1, signal);
    // A route stays if the one that should replace it did not get in.
    if (remove.includes(item) && failed.some((other) => isSameWay(other, item))) {
      failed.push(item);
      continue;
    }
    try {
      if (remove.includes(item)) await kernel.remove(item);
      else if (!(await kernel.add(item))) found.push(item);
    } catch (error) {
      failed.push(item);
      failure ??= failureFrom(error);
    }
  }
  return { found, failed, failure };
}

function isSameWay(route: KernelItem, other: KernelItem): boolean {
  return route.kind === "route" && other.kind === "route" && route.to === other.to && route.via === other.via;
}

export function failureFrom(error: unknown): ActionResult["failure"] {
  return { cause: describeError(error), isRefusal: error instanceof AgentError && error.code === "refused" };
}
