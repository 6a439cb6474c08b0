import { AgentError } from "../model/error.ts";
import type { Mount } from "../model/ports.ts";
import { META_KEYS, type MetaKey, type Stage } from "../model/snapshot.ts";
import { type CallContext, callMachine, hasCode } from "./call.ts";
import { readConfig } from "./config-history.ts";
import { machine } from "./gen/proto.js";
import { STAGE } from "./resources.ts";
import { list } from "./state.ts";
import { Code } from "./transport.ts";
import { hasMaintenanceServer, readRelease } from "./version.ts";

export async function shutdown(context: CallContext, drain: boolean): Promise<void> {
  await callMachine(context, "Shutdown", machine.ShutdownRequest.encode({ force: !drain }).finish());
}

export async function reboot(context: CallContext): Promise<void> {
  const [stage = "unknown"] = await list(context, STAGE);
  if (!(await takesReboot(context, stage))) {
    const when = stage === "booting" ? "before it has a config" : `in the stage "${stage}"`;
    throw new AgentError("unsupported", `Talos ignores a reboot request ${when}`);
  }
  await callMachine(context, "Reboot");
}

/** Talos acknowledges every reboot, but carries it out only if it may interrupt the sequence that is running. */
async function takesReboot(context: CallContext, stage: Stage): Promise<boolean> {
  if (stage === "running" || stage === "rebooting" || stage === "resetting") return true;
  if (stage !== "booting" && stage !== "maintenance") return false;
  // The sequence that waits for a config can be interrupted from Talos 1.13.
  if (!hasMaintenanceServer(await readRelease(context))) return true;
  return stage === "booting" && (await readConfig(context)).active !== undefined;
}

export async function mounts(context: CallContext): Promise<Mount[]> {
  const [item] = machine.MountsResponse.decode(await callMachine(context, "Mounts")).messages;
  return (item?.stats ?? []).map((stat) => ({
    device: stat.filesystem ?? "",
    path: stat.mountedOn ?? "",
    sizeBytes: BigInt(String(stat.size ?? 0)),
    availableBytes: BigInt(String(stat.available ?? 0)),
  }));
}

export async function setMeta(context: CallContext, key: MetaKey, text: string | undefined): Promise<void> {
  const value = text === undefined ? undefined : Buffer.from(text);
  const request = machine.MetaRequest.encode({ key: Number(META_KEYS[key]), value }).finish();
  try {
    await callMachine(context, value ? "MetaWrite" : "MetaDelete", request);
  } catch (error) {
    if (hasCode(error, Code.resourceExhausted)) throw new AgentError("refused", "META is full");
    if (value || !hasCode(error, Code.notFound)) throw error;
  }
}
