import { type Clock, systemClock } from "../clock.ts";
import type { Requester } from "../rpci.ts";
import type { Answer, CommandHandler } from "../tclo.ts";
import { HgfsServer } from "./hgfs-server.ts";
import { type DeployPackage, faultyPackage, readPackage } from "./package.ts";
import { updateState } from "./states.ts";

/** A host that is silent for this long after a refused packet has given up. It may first try another operation. */
const AFTER_REFUSAL_MS = 2000;
const AFTER_FINAL_REFUSAL_MS = 600;
const ABANDONED_MS = 120_000;

export interface DeployOptions {
  /** Gets each package, or why a transfer failed. The caller then reports the states. It must not throw. */
  readonly onPackage: (received: DeployPackage) => void;
  /** Hears once of each thing that the HGFS server refused, and of a `deploy` without a file. */
  readonly onRefusal?: (reason: string) => void;
  readonly clock?: Clock;
}

export type DeployHandlers = Readonly<Record<"deployPkg.begin" | "f" | "deployPkg.deploy", CommandHandler>>;

/** The commands by which the host hands over a customization package: `begin`, HGFS packets, and `deploy`. */
export function deployHandlers(rpci: Requester, options: DeployOptions, signal: AbortSignal): DeployHandlers {
  const { onPackage, onRefusal, clock = systemClock } = options;
  const told = new Set<string>();
  let transfers = 0;
  /** Of the transfer under way. `isFinal`: the file is not whole, whatever the host does next. */
  let refused: { readonly reason: string; readonly isFinal: boolean } | undefined;
  let cancelTimer: (() => void) | undefined;
  signal.addEventListener("abort", () => cancelTimer?.(), { once: true });

  const server = new HgfsServer((reason, isFinal) => {
    if (!refused?.isFinal) refused = { reason, isFinal };
    if (told.size < 16 && !told.has(reason)) onRefusal?.(reason);
    if (told.size < 16) told.add(reason);
  });

  function reset(folder?: string): void {
    cancelTimer?.();
    cancelTimer = refused = undefined;
    told.clear();
    server.reset(folder);
  }

  /** A host that cannot finish its transfer sends no `deploy`, and would wait for our word in vain. */
  function expectMore(ms: number): void {
    cancelTimer?.();
    cancelTimer = clock.after(ms, () => {
      const reason = refused?.reason ?? "the host did not finish sending the package";
      reset();
      onPackage(faultyPackage(reason));
    });
  }

  return {
    "deployPkg.begin"(): Answer {
      const folder = `/var/run/customization-${++transfers}/`;
      reset(folder);
      expectMore(ABANDONED_MS);
      return { ok: true, data: folder };
    },
    f(packet): Answer {
      const before = refused;
      const reply = server.answer(packet);
      const patience = refused === before ? ABANDONED_MS : AFTER_REFUSAL_MS;
      if (cancelTimer) expectMore(refused?.isFinal ? AFTER_FINAL_REFUSAL_MS : patience);
      return reply ? { ok: true, data: reply } : { ok: false, data: "Unknown Command" };
    },
    async "deployPkg.deploy"(argument): Promise<Answer> {
      const file = server.fileAt(argument.toString("latin1", 0, 4096).replace(/\0+$/, "").trim());
      const trouble = refused;
      reset();
      // The package comes once, so it is handed on even if the host does not hear of it now.
      const tell = (update: string) => updateState(rpci, update, signal).catch(() => {});
      await tell("3");
      if (file === undefined) {
        const reason = trouble?.reason ?? "the host has sent no package under that name";
        onRefusal?.(reason);
        await tell(`3 5 ${reason}`);
        return { ok: false, data: reason };
      }
      const unpack = () => (trouble?.isFinal ? faultyPackage(trouble.reason) : readPackage(file));
      return { ok: true, followUp: () => onPackage(unpack()) };
    },
  };
}
