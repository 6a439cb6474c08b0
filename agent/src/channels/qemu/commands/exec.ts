import { basename } from "node:path";
import { formatStatus } from "../../../model/status-text.ts";
import type { NodeView } from "../../../model/view.ts";
import { ProtocolError } from "../wire/protocol-error.ts";
import { type Arguments, missing, readInteger, readString, readStrings, wrongType } from "./arguments.ts";
import type { Commands, QemuContext } from "./command.ts";
import { inspectFromState } from "./inspect.ts";

/** Results that no host collects are dropped, oldest first. */
const MAX_RESULTS = 256;

/** Imitates a program. Returns undefined while the real one would still be running. */
type Program = (view: NodeView) => { readonly exitCode: number; readonly output: string } | undefined;

/** `guest-exec` starts no process. The few commands that it knows are answered from the agent's own state. */
export function execCommands({ view }: QemuContext): Commands {
  const started = new Map<bigint, { program: Program; result: ReturnType<Program>; capture: boolean }>();
  let lastPid = 0n;

  return {
    "guest-exec": {
      accepts: ["path", "arg", "env", "input-data", "capture-output"],
      run(given) {
        const path = readString(given, "path") ?? missing("path");
        const program = findProgram(basename(path), readStrings(given, "arg") ?? []);
        readStrings(given, "env");
        readString(given, "input-data");
        const capture = capturesOutput(given);
        if (program === undefined) {
          throw new ProtocolError(
            "Command guest-exec has been disabled: only 'cloud-init status', 'talos-guest-agent status' and 'talos-guest-agent inspect' are answered",
            "CommandNotFound",
          );
        }
        started.set(++lastPid, { program, result: program(view.current), capture });
        started.delete(lastPid - BigInt(MAX_RESULTS));
        return { pid: lastPid };
      },
    },
    "guest-exec-status": {
      accepts: ["pid"],
      run(given) {
        const pid = readInteger(given, "pid") ?? missing("pid");
        const entry = started.get(pid);
        if (entry === undefined) throw new ProtocolError("Invalid parameter 'pid'");
        const result = entry.result ?? entry.program(view.current);
        if (result === undefined) return { exited: false };
        started.delete(pid);
        // No `out-truncated`: CAPMOX's client cannot decode it in the form that Proxmox passes on.
        const output = entry.capture ? Buffer.from(result.output).toString("base64") : undefined;
        return { exitcode: result.exitCode, "out-data": output, exited: true };
      },
    },
  };
}

/** A boolean, or since QEMU 8.1 the name of a mode. */
function capturesOutput(given: Arguments): boolean {
  const mode = given.get("capture-output");
  if (mode === undefined || mode === false || mode === "none" || mode === "stderr") return false;
  if (mode === true || mode === "stdout" || mode === "separated" || mode === "merged") return true;
  throw wrongType("capture-output", "boolean");
}

function findProgram(name: string, [subcommand, ...flags]: readonly string[]): Program | undefined {
  const only = (...known: string[]) => flags.every((flag) => known.includes(flag));
  const isOurs = name === "talos-guest-agent" && only("--json");
  if (isOurs && subcommand === "inspect") return (view) => inspectFromState(view, flags.length > 0);
  if (subcommand !== "status") return undefined;
  if (isOurs) {
    const json = flags.length > 0;
    return ({ status }) => ({
      exitCode: 0,
      output: json ? `${JSON.stringify(status, null, 2)}\n` : formatStatus(status),
    });
  }
  if (name === "cloud-init" && only("--wait", "-w", "--long", "-l")) {
    const wait = flags.includes("--wait") || flags.includes("-w");
    const long = flags.includes("--long") || flags.includes("-l");
    return ({ provisioning, status }) => {
      if (wait && provisioning === "running") return undefined;
      // CAPMOX looks for "running" anywhere in the output, so the plain form carries no free text.
      const detail = long ? `detail: ${status.cause}\n` : "";
      return { exitCode: provisioning === "error" ? 1 : 0, output: `status: ${provisioning}\n${detail}` };
    };
  }
  return undefined;
}
