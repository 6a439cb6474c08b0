import { join } from "node:path";
import { baseConfig } from "../fakes/machined/configs.ts";
import type { NodeOptions } from "../fakes/machined/options.ts";
import { type AgentOptions, type Rig, startRig } from "./agent.ts";
import { QemuClient } from "./qemu-client.ts";

export const MAC = "bc:24:11:aa:00:01";
export const LEASE = { address: "192.0.2.50/24", gateway: "192.0.2.1", hostname: "node-1" };

/** A configured node with one leased address. Its agent is not started yet. */
export function startNode(test: Parameters<typeof startRig>[1], options: NodeOptions = {}): Promise<Rig> {
  return startRig({ config: baseConfig(), nics: [{ name: "eth0", mac: MAC, lease: LEASE }], ...options }, test);
}

/** Starts the agent with `--qga-listen`, and connects to it. The connection ends with the agent. */
export async function serveQemu(rig: Rig, options: AgentOptions = {}) {
  const socket = join(rig.root.path, "qga.sock");
  const agent = rig.startAgent({ ...options, args: ["--qga-listen", socket] });
  return { agent, socket, qga: await QemuClient.connect(socket) };
}
