import { missing, readInteger, rejectUnexpected } from "./commands/arguments.ts";
import { type Command, NOTHING, type QemuContext } from "./commands/command.ts";
import { execCommands } from "./commands/exec.ts";
import { nodeCommands } from "./commands/node.ts";
import { shutdownCommand } from "./commands/shutdown.ts";
import { statisticsCommands } from "./commands/statistics.ts";
import { storageCommands } from "./commands/storage.ts";
import { Encoded, encode, type Json } from "./wire/json.ts";
import { excerpt, ProtocolError } from "./wire/protocol-error.ts";
import { errorLine, type Request, successLine } from "./wire/request.ts";

/**
 * Gives a request's reply, with a byte in each character, or the empty text if none is due. It never fails.
 * `bytes` is roughly the memory that the request takes.
 */
export type Dispatch = (request: Request, bytes: number) => string | Promise<string>;

/**
 * A command goes on after its client has given up, so a host that keeps asking could pile them up. Each command has
 * an allowance of its own: freezes that wait for a dead disk must not block a shutdown.
 */
const IN_FLIGHT = { maxBytes: 512 * 1024, bytesEach: 4096 } as const;

/** qemu-ga's commands that would hand the host the node's files, accounts or hardware. */
const DISABLED: readonly string[] = [
  "guest-file-open",
  "guest-file-close",
  "guest-file-read",
  "guest-file-write",
  "guest-file-seek",
  "guest-file-flush",
  "guest-set-user-password",
  "guest-ssh-get-authorized-keys",
  "guest-ssh-add-authorized-keys",
  "guest-ssh-remove-authorized-keys",
  "guest-set-vcpus",
  "guest-set-memory-blocks",
  "guest-suspend-disk",
  "guest-suspend-ram",
  "guest-suspend-hybrid",
  "guest-get-devices",
];

export function createDispatch(context: QemuContext, signal: AbortSignal): Dispatch {
  let info: Encoded | undefined;
  const sync: Command = { accepts: ["id"], run: (given) => readInteger(given, "id") ?? missing("id") };
  const commands: ReadonlyMap<string, Command> = new Map(
    Object.entries({
      "guest-sync": sync,
      "guest-sync-delimited": { ...sync, delimited: true },
      "guest-ping": { run: () => NOTHING },
      "guest-info": { run: () => (info ??= new Encoded(encode(describeAgent(context.agentVersion, commands)))) },
      "guest-shutdown": shutdownCommand(context, signal),
      ...nodeCommands(context, signal),
      ...statisticsCommands(context),
      ...storageCommands(context, signal),
      ...execCommands(context),
    }),
  );

  const heldBytes = new Map<Command, number>();

  async function replyLater(command: Command, request: Request, bytes: number, result: Promise<Json>) {
    const hold = (change: number) => heldBytes.set(command, (heldBytes.get(command) ?? 0) + change);
    hold(bytes + IN_FLIGHT.bytesEach);
    try {
      return reply(command, request, await result);
    } catch (error) {
      return errorLine(request, error);
    } finally {
      hold(-bytes - IN_FLIGHT.bytesEach);
    }
  }

  return (request, bytes) => {
    const command = commands.get(request.name);
    if (command === undefined) return errorLine(request, request.error ?? notServed(request.name));
    if ((heldBytes.get(command) ?? 0) > IN_FLIGHT.maxBytes) {
      return errorLine(request, new ProtocolError(`too many earlier ${request.name} requests are still under way`));
    }
    try {
      if (request.arguments.size > 0) rejectUnexpected(request.arguments, command.accepts);
      const result = command.run(request.arguments);
      return result instanceof Promise ? replyLater(command, request, bytes, result) : reply(command, request, result);
    } catch (error) {
      return errorLine(request, error);
    }
  };
}

function reply(command: Command, request: Request, value: Json): string {
  if (command.silent) return "";
  return command.delimited ? `\xff${successLine(request, value)}` : successLine(request, value);
}

function notServed(name: string): ProtocolError {
  const description = DISABLED.includes(name)
    ? `Command ${name} has been disabled`
    : `The command ${excerpt(name)} has not been found`;
  return new ProtocolError(description, "CommandNotFound");
}

function describeAgent(version: string, commands: ReadonlyMap<string, Command>): Json {
  return {
    version,
    supported_commands: [
      ...[...commands].map(([name, { silent }]) => ({ enabled: true, name, "success-response": !silent })),
      ...DISABLED.map((name) => ({ enabled: false, name, "success-response": !name.startsWith("guest-suspend-") })),
    ],
  };
}
