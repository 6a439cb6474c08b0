import { type Clock, pause, yieldToEventLoop } from "./clock.ts";
import { VmtoolsError } from "./error.ts";
import { type Dialer, type Link, MAX_SEND_BYTES, type Transport } from "./link.ts";

export interface Answer {
  readonly ok: boolean;
  readonly data?: string | Uint8Array;
  /** Runs once the answer is sent, or could not be. For work that the host must not wait for. It must not throw. */
  readonly followUp?: () => void;
}

/** Gets the bytes after the command's name and its space. No other command is served until it returns. */
export type CommandHandler = (argument: Buffer) => Answer | Promise<Answer>;

export interface ServeOptions {
  /** By command name. `reset` and `ping` are answered even without a handler. */
  readonly handlers: Readonly<Record<string, CommandHandler>>;
  /** The channel works, for the first time or again. */
  readonly onConnect?: (transport: Transport) => void;
  /** The channel failed, or could not be opened. It will be tried again. */
  readonly onLoss?: (error: VmtoolsError) => void;
  /** The longest pause between two looks for a command on the backdoor. By default 100. vsock is not polled. */
  readonly backdoorPollMs?: number;
}

const BACKDOOR_POLL_MS = 100;
const FIRST_REOPEN_MS = 100;
const LAST_REOPEN_MS = 5000;
/** A channel that fails sooner than this does not earn a quick reopening. */
const STEADY_MS = 1000;
/** A port that keeps hanging up must not keep us from the backdoor. Once may be a migration. */
const MAX_EARLY_VSOCK_FAILURES = 3;
const MAX_NAME_BYTES = 128;

export const RESET_ANSWER: Answer = { ok: true, data: "ATR toolbox" };

const BUILT_IN: ServeOptions["handlers"] = { reset: () => RESET_ANSWER, ping: () => ({ ok: true }) };

/** Some commands end in a NUL and some do not. */
function split(command: Buffer): { name: string; argument: Buffer } {
  const name = /^[^ \0]*/.exec(command.toString("latin1", 0, MAX_NAME_BYTES))?.[0] ?? "";
  return { name, argument: command.subarray(name.length + 1) };
}

async function dispatch(handlers: ReadonlyMap<string, CommandHandler>, command: Buffer): Promise<Answer> {
  const { name, argument } = split(command);
  try {
    return (await handlers.get(name)?.(argument)) ?? { ok: false, data: "Unknown Command" };
  } catch {
    // What a handler threw is not for the host's eyes.
    return { ok: false, data: "Command failed" };
  }
}

function encode({ ok, data = "" }: Answer): Buffer {
  const message = Buffer.concat([Buffer.from(ok ? "OK " : "ERROR "), Buffer.from(data)]);
  return message.length <= MAX_SEND_BYTES ? message : Buffer.from("ERROR Answer too large");
}

async function converse(link: Link, options: ServeOptions, signal: AbortSignal): Promise<void> {
  const handlers = new Map(Object.entries({ ...BUILT_IN, ...options.handlers }));
  const idle = () => link.idle(options.backdoorPollMs ?? BACKDOOR_POLL_MS, signal);
  options.onConnect?.(link.transport);
  await idle();
  while (!signal.aborted) {
    const command = await link.receive(false, signal);
    if (command === undefined || command.length === 0) {
      await idle();
      continue;
    }
    const answer = await dispatch(handlers, command);
    try {
      await link.send(encode(answer), signal);
    } finally {
      answer.followUp?.();
    }
    await yieldToEventLoop();
  }
}

/** Answers the host's commands until `signal` aborts, and reopens the channel whenever it fails. */
export async function serveCommands(
  dialer: Dialer,
  clock: Clock,
  options: ServeOptions,
  signal: AbortSignal,
): Promise<void> {
  let delay = FIRST_REOPEN_MS;
  let earlyVsockFailures = 0;
  while (!signal.aborted) {
    let link: Link | undefined;
    let openedAt = Number.POSITIVE_INFINITY;
    try {
      link =
        earlyVsockFailures === MAX_EARLY_VSOCK_FAILURES
          ? dialer.backdoor("tclo")
          : await dialer.vsock("tclo", signal).catch(() => dialer.backdoor("tclo"));
      openedAt = clock.now();
      await converse(link, options, signal);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof VmtoolsError)) throw error;
      options.onLoss?.(error);
    } finally {
      link?.close();
    }
    const steady = clock.now() - openedAt >= STEADY_MS;
    earlyVsockFailures = link?.transport === "vsock" && !steady ? earlyVsockFailures + 1 : 0;
    if (steady) delay = FIRST_REOPEN_MS;
    await pause(clock, delay, signal);
    delay = Math.min(delay * 2, LAST_REOPEN_MS);
  }
}
