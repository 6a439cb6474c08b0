import { answerVix, type CommandHandler, RESET_ANSWER, type Requester, VIX_COMMAND } from "node-vmtools-rpc";
import type { ChannelContext } from "../../model/ports.ts";
import { sleep } from "../../runtime/sleep.ts";
import { FactName } from "./facts.ts";
import { toToolsState } from "./guest-description.ts";
import { powerHandlers } from "./power.ts";
import type { Quiesce } from "./quiesce.ts";
import type { Reporter } from "./reporter.ts";

/** How long a command's answer waits for reports that the host expects first. Short, as pings wait too. */
const SEND_FIRST_TIMEOUT_MS = 1000;

/** The host's commands, but for those of a guest customization. All others are refused as unknown. */
export function commandHandlers(
  rpci: Requester,
  context: ChannelContext,
  { reporter, quiesce }: { readonly reporter: Reporter; readonly quiesce: Quiesce },
  signal: AbortSignal,
): Record<string, CommandHandler> {
  const { view, clock, agentVersion } = context;

  async function sendFirst(...names: string[]): Promise<void> {
    const sent = new AbortController();
    void reporter.resend((name) => names.includes(name)).then(() => sent.abort());
    await sleep(clock, SEND_FIRST_TIMEOUT_MS, sent.signal);
  }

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
    ...powerHandlers(rpci, context, hooks, signal),
    ...quiesce.handlers,
  };
}
