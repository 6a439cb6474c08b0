import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { QemuClient } from "../rigs/qemu-client.ts";

// Pings the agent until it gets a message, and answers with the worst wait. It has a thread of its own because the
// machined stand-in blocks the benchmark's thread while it parses a large config.

const { socket, pid } = workerData;
const cpuMs = () => Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/schedstat`, "utf8"), 10) / 1e6;

let isOver = false;
parentPort.once("message", () => {
  isOver = true;
});
const qga = await QemuClient.connect(socket);
const worst = { waitMs: 0, cpuMs: 0 };
// The first answer waits for the rest of the start, which the benchmark measures elsewhere.
await qga.call("guest-ping");
while (!isOver) {
  const [sent, used] = [performance.now(), cpuMs()];
  await qga.call("guest-ping");
  worst.waitMs = Math.max(worst.waitMs, performance.now() - sent);
  worst.cpuMs = Math.max(worst.cpuMs, cpuMs() - used);
  await delay(2);
}
qga.close();
parentPort.postMessage(worst);
