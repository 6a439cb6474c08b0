import path from "node:path";
import type { FakeNode } from "../machined/node.ts";
import type { NodeOptions } from "../machined/options.ts";
import type { Vm, VmOptions } from "./vm.ts";

/** Adds the machined stand-in to a VM. It takes the VM's NICs for its own, and really powers the VM off. */
export function withMachined(node: NodeOptions, vm: VmOptions = {}): VmOptions {
  const start = "machined >/dev/console 2>&1 & echo $! >/tmp/machined.pid";
  return {
    ...vm,
    programs: { ...vm.programs, machined: path.join(import.meta.dirname, "../machined/vm-main.ts") },
    files: { ...vm.files, "/etc/machined-stand-in.json": JSON.stringify(node) },
    boot: `${start}\n${vm.boot ?? ""}`,
  };
}

type State = Pick<FakeNode, "config" | "stage" | "hostname" | "agentWrites" | "powerRequests">;

/** Waits for the stand-in to be up, and says what it has seen. */
export async function machinedState(vm: Vm): Promise<State> {
  return JSON.parse(await vm.until("the machined stand-in", () => vm.sh("cat /tmp/machined.json 2>/dev/null || true")));
}

/** Starts the kubelet and reaches the stage `running`. */
export async function finishBoot(vm: Vm): Promise<void> {
  await machinedState(vm);
  await vm.sh("kill -USR2 $(cat /tmp/machined.pid)");
  await vm.until("the stage running", async () => (await machinedState(vm)).stage === "running");
}
