import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { linuxKernel, realNics } from "./linux-kernel.ts";
import { Linux } from "./linux-tables.ts";
import type { NodeOptions } from "./options.ts";
import { startMachined } from "./server.ts";

// The stand-in as a program of the test VM. test/fakes/vm/machined.ts starts it and reads its state.

if (!existsSync("/etc/machined-stand-in.json"))
  throw new Error("this changes the network, so it runs only in the test VM");
const options: NodeOptions = JSON.parse(readFileSync("/etc/machined-stand-in.json", "utf8"));

/** A try lasts for the rest of the test. */
const TRY_MS = 3_600_000;

/** The options add to a real NIC what Linux cannot tell, such as a lease. */
const nics = () => realNics().map((nic) => ({ ...options.nics?.find(({ mac }) => mac === nic.mac), ...nic }));
const socketPath = "/system/run/machined/machine.sock";
const linux = new Linux([]);
const { node } = await startMachined({ ...options, nics: nics(), socketPath }, () => linuxKernel(linux));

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
process.on("SIGHUP", () => {
  const { text, mode } = JSON.parse(readFileSync("/tmp/apply.json", "utf8"));
  node.applyAsUser(text, mode, TRY_MS);
  rmSync("/tmp/apply.json");
});

let pass: NodeJS.Timeout | undefined;
function passSoon(): void {
  clearTimeout(pass);
  pass = setTimeout(() => node.setNics(nics()), 50);
}
linux.monitor(passSoon);
// For what happened before the monitor listened.
setTimeout(passSoon, 3000);
setInterval(publish, 1000);
publish();
