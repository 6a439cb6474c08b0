import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { linuxKernel, realNics } from "./linux-kernel.ts";
import type { NodeOptions } from "./options.ts";
import { startMachined } from "./server.ts";

// The stand-in as a program of the test VM. test/fakes/vm/machined.ts starts it and reads its state.

if (!existsSync("/etc/machined-stand-in.json"))
  throw new Error("this changes the network, so it runs only in the test VM");
const options: NodeOptions = JSON.parse(readFileSync("/etc/machined-stand-in.json", "utf8"));

/** The options add to a real NIC what Linux cannot tell, such as a lease. */
const nics = () => realNics().map((nic) => ({ ...options.nics?.find(({ mac }) => mac === nic.mac), ...nic }));
const socketPath = "/system/run/machined/machine.sock";
const { node } = await startMachined({ ...options, nics: nics(), socketPath }, linuxKernel);

function publish(): void {
  const { config, stage, hostname, agentWrites, powerRequests } = node;
  writeFileSync("/tmp/machined.new", JSON.stringify({ config, stage, hostname, agentWrites, powerRequests }));
  renameSync("/tmp/machined.new", "/tmp/machined.json");
}

node.on("apply", publish);
node.on("power", ({ action, force }) => {
  console.log(`machined: ${action} force=${force}`);
  // Talos answers before it acts.
  setTimeout(() => execFileSync(action === "reboot" ? "reboot" : "poweroff", ["-f"]), 1000);
});
process.on("SIGUSR2", () => node.finishBoot());
// Without netlink, new NICs and addresses that others add have to be looked for.
setInterval(() => {
  node.setNics(nics());
  publish();
}, 1000);
publish();
