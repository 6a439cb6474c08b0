import { AgentError, describeError } from "../../../model/error.ts";
import { withDeadline } from "../../../runtime/deadline.ts";
import { sleep } from "../../../runtime/sleep.ts";
import { ProtocolError } from "../wire/protocol-error.ts";
import { readString } from "./arguments.ts";
import { type Command, NOTHING, type QemuContext } from "./command.ts";

// Hosts wait 60 s for the machine to go down, and part of that is Talos's. A request carried out later than that
// would take the operator by surprise.
const THAW_WAIT_MS = 10_000;
const ACCEPT_WAIT_MS = 30_000;
const RETRY_MS = 500;

export function shutdownCommand({ node, storage, view, clock, log }: QemuContext, signal: AbortSignal): Command {
  const underWay = new Map<string, Promise<typeof NOTHING>>();

  async function askTalos(action: "reboot" | "shutdown", call: AbortSignal): Promise<void> {
    while (!call.aborted) {
      try {
        if (action === "reboot") return await node.reboot(call);
        return await node.shutdown({ drain: view.current.settings.shutdownDrain }, call);
      } catch (error) {
        if (!(error instanceof AgentError && error.code === "unavailable")) throw error;
      }
      await sleep(clock, RETRY_MS, call);
    }
  }

  async function goDown(action: "reboot" | "shutdown"): Promise<typeof NOTHING> {
    log.info(`the QEMU host asks for a ${action}`);
    await withDeadline({ clock, ms: THAW_WAIT_MS, signal, message: "the disk is busy" }, () => storage.thaw()).catch(
      (error) => log.warn(`no thaw before the ${action}`, { cause: describeError(error) }),
    );
    const message = `Talos did not accept the ${action} within ${ACCEPT_WAIT_MS / 1000} s`;
    try {
      await withDeadline({ clock, ms: ACCEPT_WAIT_MS, signal, message }, (call) => askTalos(action, call));
      return NOTHING;
    } catch (error) {
      // Talos stops the agent as part of going down, which is no failure to tell the host about.
      if (signal.aborted) return NOTHING;
      log.error(`${action} failed`, { cause: describeError(error) });
      throw error;
    } finally {
      underWay.delete(action);
    }
  }

  return {
    accepts: ["mode"],
    silent: true,
    run(given) {
      const mode = readString(given, "mode") ?? "powerdown";
      if (mode !== "powerdown" && mode !== "halt" && mode !== "reboot") {
        throw new ProtocolError("mode is invalid (valid values are: halt|powerdown|reboot)");
      }
      // Talos cannot halt without powering off.
      const action = mode === "reboot" ? "reboot" : "shutdown";
      const outcome = underWay.get(action) ?? goDown(action);
      underWay.set(action, outcome);
      return outcome;
    },
  };
}
