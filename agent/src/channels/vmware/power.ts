import type { CommandHandler, Requester } from "node-vmtools-rpc";
import type { ChannelContext } from "../../model/ports.ts";
import { withDeadline } from "../../runtime/deadline.ts";
import { describeFailure } from "./failure.ts";

/** The host's numbers for its commands, from open-vm-tools, lib/include/vmware/guestrpc/powerops.h. */
const STATE_CHANGES = { OS_Halt: 1, OS_Reboot: 2, OS_PowerOn: 3, OS_Resume: 4, OS_Suspend: 5 } as const;
type StateChange = keyof typeof STATE_CHANGES;

/** Talos accepts a power request at once, and the host waits about a minute. */
const TALOS_TIMEOUT_MS = 20_000;

export interface PowerHooks {
  /** A frozen volume would hang the shutdown. It is not waited for: a hung flush must not prevent a reboot. */
  readonly thaw: () => void;
  readonly onResume: () => void;
}

/** The host hears of success only after Talos has accepted the request. */
export function powerHandlers(
  rpci: Requester,
  { node, view, clock, log }: ChannelContext,
  hooks: PowerHooks,
  signal: AbortSignal,
): Record<string, CommandHandler> {
  async function askTalos(action: string, call: (deadline: AbortSignal) => Promise<void>): Promise<void> {
    log.info(`the VMware host asks for a ${action}`);
    hooks.thaw();
    await withDeadline({ clock, ms: TALOS_TIMEOUT_MS, signal, message: "Talos did not answer" }, call);
  }

  const actions: Record<StateChange, () => Promise<void> | void> = {
    OS_Halt: () =>
      askTalos("shutdown", (deadline) => node.shutdown({ drain: view.current.settings.shutdownDrain }, deadline)),
    OS_Reboot: () => askTalos("reboot", (deadline) => node.reboot(deadline)),
    OS_PowerOn: () => {},
    OS_Resume: hooks.onResume,
    OS_Suspend: () => {},
  };

  async function perform(command: StateChange): Promise<void> {
    let succeeded = 1;
    try {
      await actions[command]();
    } catch (error) {
      succeeded = 0;
      const cause = describeFailure(error);
      log.warn("a power request failed", { command, cause });
      await rpci.request(`log talos-guest-agent: ${command} failed: ${cause}`, signal);
    }
    await rpci.request(`tools.os.statechange.status ${succeeded} ${STATE_CHANGES[command]}`, signal);
  }

  function start(command: StateChange): void {
    perform(command).catch((error: unknown) => {
      if (signal.aborted) return;
      log.warn("the host was not told how a power request went", { command, cause: describeFailure(error) });
    });
  }

  const commands = Object.keys(STATE_CHANGES) as StateChange[];
  return Object.fromEntries(commands.map((command) => [command, () => ({ ok: true, followUp: () => start(command) })]));
}
