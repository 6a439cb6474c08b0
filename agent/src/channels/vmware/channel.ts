import type { Transport, Vmtools } from "node-vmtools-rpc";
import { CHANNELS } from "../../model/channel.ts";
import type { ChannelContext } from "../../model/ports.ts";
import { same } from "../../model/same.ts";
import type { ChannelStatus } from "../../model/status.ts";
import { sleep } from "../../runtime/sleep.ts";
import { commandHandlers } from "./commands.ts";
import { openQuiesce } from "./quiesce.ts";
import { Reporter } from "./reporter.ts";

/**
 * Only the host's commands wait for this poll; reports never do. Each wake-up costs Node more than it costs
 * open-vm-tools, which polls every 100 ms. OpenBSD's driver polls once a second.
 */
const BACKDOOR_POLL_MS = 500;

/** How long the host waits for us while Talos has yet to say whether the official agent has the channel. */
const TALOS_PATIENCE_MS = 3000;

type Commands = { readonly transport: Transport } | { readonly cause: string };

/** Aborts when the official agent starts or stops, or with `signal`. */
function untilOfficialAgentChanges({ view }: ChannelContext, signal: AbortSignal): AbortSignal {
  const before = view.current.officialAgents.vmware;
  const turn = new AbortController();
  signal.addEventListener("abort", () => turn.abort(), { signal: turn.signal });
  view.subscribe(({ officialAgents }) => officialAgents.vmware === before || turn.abort(), turn.signal);
  return turn.signal;
}

async function untilTalosAnswers({ view, clock }: ChannelContext, signal: AbortSignal): Promise<void> {
  const answered = new AbortController();
  const check = () => view.current.status.channels.talos.state === "absent" || answered.abort();
  view.subscribe(check, answered.signal);
  check();
  await sleep(clock, TALOS_PATIENCE_MS, AbortSignal.any([signal, answered.signal]));
  answered.abort();
}

/** Reports to the host and serves its commands until `signal` aborts. */
export async function runChannel(tools: Vmtools, context: ChannelContext, signal: AbortSignal): Promise<void> {
  await untilTalosAnswers(context, signal);
  let commands: Commands | undefined;
  let shown: unknown;
  const reporter = new Reporter(tools, context, showStatus, signal);
  const quiesce = openQuiesce(tools, context, signal);
  const handlers = commandHandlers(tools, context, { reporter, quiesce }, signal);

  function currentStatus(): ChannelStatus | undefined {
    if (context.view.current.officialAgents.vmware) {
      return { state: "yielded", detail: `${CHANNELS.vmware.officialService} serves the host's commands and reports` };
    }
    if (commands === undefined) return undefined;
    if ("cause" in commands) return { state: "reconnecting", detail: commands.cause };
    if (reporter.outage) return { state: "reconnecting", detail: reporter.outage };
    return (
      tools.transport && {
        state: "connected",
        detail: `requests by ${tools.transport}, commands by ${commands.transport}`,
      }
    );
  }

  /** Each call comes back as a new view, and so as a new value of the status key: only a change may be shown. */
  function showStatus(): void {
    const status = currentStatus();
    const { warnings } = reporter;
    if (status === undefined || signal.aborted || same(shown, [status, warnings])) return;
    shown = [status, warnings];
    context.setStatus(status, warnings);
  }

  async function serve(turn: AbortSignal): Promise<void> {
    const onConnect = (transport: Transport) => {
      // Whatever cut the channel may have cost the host its knowledge too.
      if (commands !== undefined) void reporter.resend(() => true);
      commands = { transport };
      showStatus();
    };
    const onLoss = ({ message }: Error) => {
      quiesce.interrupt("The channel to the host was lost.");
      commands = { cause: message };
      showStatus();
    };
    try {
      await tools.serve({ handlers, onConnect, onLoss, backdoorPollMs: BACKDOOR_POLL_MS }, turn);
    } finally {
      commands = { cause: "the command channel is closed" };
      await quiesce.cancel("The agent left the channel.");
    }
  }

  const reporting = reporter.run();
  while (!signal.aborted) {
    const turn = untilOfficialAgentChanges(context, signal);
    if (context.view.current.officialAgents.vmware) {
      showStatus();
      if (!turn.aborted) await new Promise((resolve) => turn.addEventListener("abort", resolve));
    } else {
      await serve(turn);
    }
  }
  await reporting;
  tools.close();
}
