import { answerVix, type CommandHandler, RESET_ANSWER, type Requester, VIX_COMMAND } from "node-vmtools-rpc";
import type { ChannelContext } from "../../model/ports.ts";
import { sleep } from "../../runtime/sleep.ts";
import { FactName } from "./facts.ts";
import { describeFailure } from "./failure.ts";
import { toToolsState } from "./guest-description.ts";
import { powerHandlers } from "./power.ts";
import type { Quiesce } from "./quiesce.ts";
import type { Reporter } from "./reporter.ts";

/** How long a command's answer waits for reports that the host expects first. Short, as pings wait too. */
const SEND_FIRST_TIMEOUT_MS = 1000;

const NO_CUSTOMIZATION = "guest customization is not supported on Talos; use guestinfo.metadata";

/** The host's commands. All others, the file transfers of HGFS among them, are refused as unknown. */
export function commandHandlers(
  rpci: Requester,
  context: ChannelContext,
  { reporter, quiesce }: { readonly reporter: Reporter; readonly quiesce: Quiesce },
  signal: AbortSignal,
): Record<string, CommandHandler> {
  const { view, clock, log, agentVersion } = context;

  async function sendFirst(...names: string[]): Promise<void> {
    const sent = new AbortController();
    void reporter.resend((name) => names.includes(name)).then(() => sent.abort());
    await sleep(clock, SEND_FIRST_TIMEOUT_MS, sent.signal);
  }

  const refuseCustomization: CommandHandler = () => {
    log.warn(NO_CUSTOMIZATION);
    // State 3 is "deploying" and error 7 "customization is disabled", which spares the host its time-out.
    const followUp = () =>
      void rpci.request(`deployPkg.update.state 3 7 ${NO_CUSTOMIZATION}`, signal).catch((error: unknown) => {
        log.debug("the host was not told that customization failed", { cause: describeFailure(error) });
      });
    return { ok: false, data: NO_CUSTOMIZATION, followUp };
  };

  const hooks = {
    thaw: () => void quiesce.cancel("The guest is shutting down."),
    onResume: () => void reporter.resend(() => true),
  };

  return {
    async reset() {
      quiesce.interrupt("The host reset the channel.");
      await sendFirst(FactName.loop);
      return { ...RESET_ANSWER, followUp: () => void reporter.resend((name) => name !== FactName.loop) };
    },
    async Capabilities_Register() {
      await sendFirst(FactName.capabilities, FactName.uptime);
      return { ok: true };
    },
    // The other options are about the clock, which Talos keeps itself.
    async Set_Option(argument) {
      if (argument.toString("latin1", 0, 13) === "broadcastIP 1") await sendFirst(FactName.ip);
      return { ok: true };
    },
    [VIX_COMMAND]: (argument) => answerVix(argument, toToolsState(view.current.report, reporter.os, agentVersion)),
    "deployPkg.begin": refuseCustomization,
    "deployPkg.deploy": refuseCustomization,
    ...powerHandlers(rpci, context, hooks, signal),
    ...quiesce.handlers,
  };
}
