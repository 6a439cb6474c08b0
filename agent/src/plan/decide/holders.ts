import { soonest } from "../../model/back-off.ts";
import { isOurMetaNetwork } from "../render/meta-network.ts";
import type { ConfigStep } from "./config-step.ts";
import { type KernelStep, kernelStep } from "./kernel-step.ts";
import { failureOf, type Memory } from "./memory.ts";
import { metaNetworkStep, recordStep } from "./meta-steps.ts";
import { liveNetworkOf } from "./plan-input.ts";
import type { Action, Step, StepInput } from "./types.ts";

/** Talos waits for an address before it fetches a config from a URL, and so never reaches maintenance mode. */
const UNREACHABLE_MS = 5000;

/** What the holders beside the machine config come to. */
export interface Holders {
  /** False while Talos may be about to load a config that has the say. */
  readonly mayAct: boolean;
  readonly actions: readonly Action[];
  /** One of `actions` is under way, and has not failed. */
  readonly isBusy: boolean;
  /** Of the one that works without a config, META on `metal` and the kernel elsewhere: it has the network, or why not. */
  readonly isHolding: boolean;
  readonly obstacle?: string;
  readonly memory: Partial<Memory>;
  readonly warnings: readonly string[];
  readonly retryAt?: number;
}

/** Says which of META's two keys and the kernel act now, and in which order. */
export function otherHolders(input: StepInput, config: ConfigStep): Holders {
  const { snapshot, settings, plan, memory, slot, now } = input;
  const hasConfig = plan.config !== undefined;
  const isReporting = settings.mode === "report-only";
  // The address that a clone has from its parent's META is not one to be reached at.
  const isParents = plan.isClone && snapshot.platform === "metal" && isOurMetaNetwork(snapshot.meta?.network);
  const isReachable = hasConfig || (!isParents && liveNetworkOf(snapshot, settings, memory).addresses.length > 0);
  const unreachableSince = isReachable ? undefined : (memory.unreachableSince ?? now);
  const unreachableAt = (unreachableSince ?? Number.POSITIVE_INFINITY) + UNREACHABLE_MS;
  const hasStoredRecord = slot.record !== undefined && plan.recalled !== undefined && !plan.isClone;
  const mayActInBoot = (hasStoredRecord && !plan.recalled?.isYielding) || now >= unreachableAt;
  const mayAct = hasConfig || memory.isAheadOfConfig || snapshot.stage === "maintenance" || mayActInBoot;
  if (!mayAct) {
    const retryAt = isReachable ? undefined : unreachableAt;
    return {
      mayAct,
      actions: [],
      isBusy: false,
      isHolding: false,
      memory: { unreachableSince },
      warnings: [],
      retryAt,
    };
  }

  // The first write of the config gives the node everything at once. The other holders follow it.
  // A clone's do not wait: that write may erase the only sign that what they hold is another machine's.
  const isKnown = memory.hadLedger || hasStoredRecord || plan.isClone;
  const isConfigDue = config.progress === "busy" && !failureOf(memory, config.action);
  const isFirstWrite = isConfigDue && !isKnown;
  // Under report-only, all that is ever done is to end what was put in before the config said so.
  const mayWriteMeta = isReporting ? plan.isForbidden : !isFirstWrite;
  const isConfigReleased = hasConfig
    ? config.progress === "resting" && !input.concurrentWrites?.pending
    : snapshot.stage === "maintenance";
  const network = mayWriteMeta
    ? metaNetworkStep(input, settings.mode === "release" && isConfigReleased, isConfigDue)
    : {};
  const kernel: KernelStep =
    isReporting && !(memory.isAheadOfConfig && hasConfig)
      ? { held: memory.kernel ?? [] }
      : kernelStep(input, !isFirstWrite, config.progress === "blocked");
  const troubleOf = ({ action, obstacle }: Step) => obstacle ?? failureOf(memory, action);
  const isUnderWay = (step: Step) => step.action !== undefined && troubleOf(step) === undefined;

  // The record is the evidence for what the others remove, so it changes last.
  const isReleased = settings.mode === "release" && isConfigReleased && !network.action && !kernel.action;
  const isEvidence = plan.record === undefined || isOurMetaNetwork(snapshot.meta?.network);
  const mayWriteRecord = mayWriteMeta && (isEvidence ? !network.action : !isUnderWay(network));
  const record = mayWriteRecord ? recordStep(input, isReleased) : {};

  const [networkTrouble, kernelTrouble, recordTrouble] = [network, kernel, record].map(troubleOf);
  const isMetal = snapshot.platform === "metal";
  return {
    mayAct,
    actions: [kernel, network, record].flatMap(({ action }) => action ?? []),
    isBusy: [kernel, network, record].some(isUnderWay),
    isHolding: isMetal ? isOurMetaNetwork(snapshot.meta?.network) : kernel.held.some(({ state }) => state === "added"),
    obstacle: isMetal ? networkTrouble : kernelTrouble,
    memory: {
      unreachableSince,
      kernel: kernel.held.length > 0 ? kernel.held : undefined,
      isAheadOfConfig: hasConfig ? memory.isAheadOfConfig && isReporting && kernel.action !== undefined : !isReporting,
      ...(isReleased && !record.action && { record: undefined, hadLedger: undefined }),
    },
    warnings: [
      ...(networkTrouble && hasConfig ? [`META does not hold the network: ${networkTrouble}`] : []),
      ...(kernelTrouble ? [`netlink failed: ${kernelTrouble}`] : []),
      ...(recordTrouble ? [`the record is not kept in META: ${recordTrouble}`] : []),
    ],
    retryAt: soonest(network.retryAt, record.retryAt),
  };
}
