import path from "node:path";
import type { FakeNode, Mode } from "../machined/node.ts";
import type { NodeOptions } from "../machined/options.ts";
import type { Vm, VmOptions } from "./vm.ts";

const START = "machined >/dev/console 2>&1 & echo $! >/tmp/machined.pid";

/** Adds the machined stand-in to a VM. It takes the VM's NICs for its own, and really powers the VM off. */
export function withMachined(node: NodeOptions, vm: VmOptions = {}): VmOptions {
  return {
    ...vm,
    programs: { ...vm.programs, machined: path.join(import.meta.dirname, "../machined/vm-main.ts") },
    files: { ...vm.files, "/etc/machined-stand-in.json": JSON.stringify(node) },
    boot: `${START}\n${vm.boot ?? ""}`,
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

/** As `talosctl apply-config`. Resolves once the stand-in has made its pass over the kernel. */
export async function applyAsUser(vm: Vm, text: string, mode: Mode = "no-reboot"): Promise<void> {
  const request = Buffer.from(JSON.stringify({ text, mode })).toString("base64");
  await vm.sh(`echo ${request} | base64 -d >/tmp/apply.json; kill -HUP $(cat /tmp/machined.pid)`);
  await vm.until("the apply", async () => (await vm.run("test -e /tmp/apply.json")).status !== 0);
}

/** A new node without a new boot, which is slow. `meanwhile` is shell commands that undo what the old one did. */
export async function restartMachined(vm: Vm, meanwhile: string): Promise<void> {
  await vm.sh(`kill -KILL $(cat /tmp/machined.pid)\n${meanwhile}\nrm /tmp/machined.json\n${START}`);
  await machinedState(vm);
}
