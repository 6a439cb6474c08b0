import { AgentError } from "../../model/error.ts";
import type { KernelNetwork } from "../../model/kernel-network.ts";

export function openKernelNetwork(): KernelNetwork {
  const unsupported = () => Promise.reject(new AgentError("unsupported", "this build cannot use netlink"));
  return { add: unsupported, remove: unsupported };
}
