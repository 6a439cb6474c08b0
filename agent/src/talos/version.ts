import { AgentError } from "../model/error.ts";
import { type CallContext, callMachine } from "./call.ts";
import { machine } from "./gen/proto.js";

export interface Release {
  /** Such as `v1.12.6`. */
  readonly tag: string;
  readonly platform: string;
}

export async function readRelease(context: CallContext): Promise<Release> {
  const [item] = machine.VersionResponse.decode(await callMachine(context, "Version")).messages;
  if (!item?.version?.tag) throw new AgentError("unavailable", "Talos did not name its version");
  return { tag: item.version.tag, platform: item.platform?.name ?? "" };
}

/** Up to Talos 1.12, maintenance mode is a server of its own. From 1.13 it is a state of the usual API. */
export function hasMaintenanceServer({ tag }: Release): boolean {
  const [, minor] = /^v1\.(\d+)\./.exec(tag) ?? [];
  return Number(minor) <= 12;
}
