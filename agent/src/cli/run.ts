import { systemClock } from "../host/clock.ts";
import { releaseMemoryAfter, releaseStartMemory } from "../host/memory.ts";
import { openKernelNetwork } from "../host/netlink/index.ts";
import { describeError } from "../model/error.ts";
import { createLogger } from "./logger.ts";
import { type Service, startService } from "./service.ts";
import { VERSION } from "./version.ts";

/** Talos sends SIGKILL 10 s after SIGTERM. */
const STOP_PATIENCE_MS = 5000;

/** The `run` command: gives the service this process, and serves until it is told to stop. */
export async function run({ root, qgaListen }: { readonly root: string; readonly qgaListen?: string }): Promise<never> {
  const stop = new AbortController();
  let service: Service | undefined;
  const log = createLogger(() => service?.view.current.settings.logLevel ?? "info");
  const stopped = new Promise<void>((resolve) => {
    for (const name of ["SIGTERM", "SIGINT"]) process.on(name, () => resolve());
  });
  // A fault in one flow must not end the other, and Node's own report of it could quote a config.
  process.on("uncaughtException", (error) => log.error("internal fault", { cause: describeError(error) }));
  log.info("started", { version: VERSION });

  const kernel = openKernelNetwork();
  service = startService(
    { root, qgaListen, environment: process.env, kernel, log, afterMessage: releaseMemoryAfter },
    stop.signal,
  );
  releaseStartMemory();

  await stopped;
  service.announceStop();
  stop.abort();
  systemClock.after(STOP_PATIENCE_MS, () => process.exit(0));
  // An exit in the middle of a device's read is not a clean one, so the agent's last search is waited for.
  await service.ended;
  // A read of a hung device would keep the event loop alive.
  process.exit(0);
}
