import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { parseAllDocuments } from "yaml";
import type { Status } from "../../agent/src/model/status.ts";
import type { Doc } from "../fakes/machined/machine-config.ts";
import { LineSocket } from "../fakes/vm/line-socket.ts";
import { AGENT_BINARY } from "../rigs/agent.ts";
import type { Machine, PowerEvent } from "./machine.ts";
import { BOOT_MS, eventually, output } from "./programs.ts";
import { isStuckOnCidata } from "./stuck-boot.ts";

export type ApplyMode = "auto" | "no-reboot" | "try" | "staged" | "reboot";

/** Long enough for a kubelet to restart under a wrong name, even on an emulated CPU. */
const TRY_FOR = "25s";
/** A request is lost if the agent restarts after reading it. */
const ANSWER_MS = 45_000;

/** A Talos node as its operator reaches it: by talosctl, and through the hypervisor. */
export class Node {
  readonly machine: Machine;
  /** Where talosctl looks for the node. */
  address: string;
  /** Without a config, a node serves only its maintenance API. */
  hasConfig = false;
  readonly #folder: string;
  readonly #talosconfig: string;
  #agentPort: LineSocket | undefined;

  constructor(machine: Machine, address: string, folder: string, talosconfig: string) {
    this.machine = machine;
    this.address = address;
    this.#folder = folder;
    this.#talosconfig = talosconfig;
  }

  /** `command` is split at its spaces, and `more` is not. */
  talosctl(command: string, ...more: string[]): Promise<string> {
    return output(this.#talosctl(command, ...more), this.#folder);
  }

  #talosctl(command: string, ...more: string[]): string[] {
    const insecure = this.hasConfig || this.machine.talosconfig ? [] : ["--insecure"];
    return ["talosctl", ...command.split(" "), ...more, "--nodes", this.address, ...this.#route(), ...insecure];
  }

  /** Runs the agent's command line beside the node, as from a laptop. */
  cli(command: string): Promise<string> {
    return output([AGENT_BINARY, ...command.split(" "), ...this.#route()], this.#folder);
  }

  #route(): string[] {
    const { talosconfig } = this.machine;
    return talosconfig
      ? ["--talosconfig", talosconfig]
      : ["--talosconfig", this.#talosconfig, "--endpoints", this.address];
  }

  /** As `talosctl get`, with a type and perhaps an id or flags. Each resource has `metadata` and `spec`. */
  async get(what: string) {
    return parseAllDocuments(await this.talosctl(`get ${what} --output yaml`)).flatMap((found) => found.toJS() ?? []);
  }

  async spec(what: string) {
    return (await this.get(what))[0]?.spec;
  }

  /** Follows a type of resource for the rest of this boot. The result gives the present specs by id. */
  watch(type: string): () => Map<string, Doc> {
    const [program = "", ...args] = this.#talosctl(`get ${type} --watch --output json`);
    const talosctl = spawn(program, args, { stdio: ["ignore", "pipe", "inherit"] });
    const specs = new Map<string, Doc>();
    let text = "";
    createInterface({ input: talosctl.stdout }).on("line", (line) => {
      text += line;
      // Only the end of an event is not indented.
      if (line !== "}") return;
      const { event, metadata, spec } = JSON.parse(text);
      text = "";
      // A spec that Talos fails to remove can stay for long, in the phase `tearing down`.
      if (event === "destroyed" || metadata.phase !== "running") specs.delete(metadata.id);
      else specs.set(metadata.id, spec);
    });
    return () => (talosctl.exitCode === null ? specs : assert.fail(`the watch on ${type} has ended`));
  }

  /** The running config, as talosctl prints it. The text changes with every write, as it has the version. */
  config(): Promise<string> {
    return this.talosctl("get machineconfig v1alpha1 --output yaml");
  }

  /** The running config, as it can be applied. */
  liveConfig(): Promise<string> {
    return this.spec("machineconfig v1alpha1");
  }

  /** Such as `v1.12.6`. */
  async version(): Promise<string> {
    return (await this.talosctl("version")).split("Server:")[1]?.match(/v1\.\S+/)?.[0] ?? "";
  }

  async apply(
    config: string,
    mode: ApplyMode = this.hasConfig ? "no-reboot" : "auto",
    tryFor = TRY_FOR,
  ): Promise<void> {
    writeFileSync(join(this.#folder, "applied.yaml"), config);
    await this.talosctl(`apply-config --file applied.yaml --mode ${mode} --timeout ${tryFor}`);
    this.hasConfig = true;
  }

  async patch(patch: object): Promise<void> {
    await this.talosctl("patch machineconfig --mode no-reboot --patch", JSON.stringify(patch));
  }

  /** One command of the QEMU guest agent protocol. */
  async askAgent(execute: string, args?: object) {
    const id = randomInt(2 ** 31);
    const request = JSON.stringify({ execute, arguments: args, id });
    this.#agentPort ??= await eventually(() => LineSocket.open(this.machine.agentSocket));
    const timer = setTimeout(() => this.#agentPort?.close(), ANSWER_MS);
    const line = await this.#agentPort
      .exchange(request, (line) => line.includes(String(id)))
      .catch(() => {
        this.#agentPort = undefined;
        throw new Error(`the agent did not answer ${execute}`);
      })
      .finally(() => clearTimeout(timer));
    const reply = JSON.parse(line);
    if (reply.error) throw new Error(`${execute}: ${reply.error.desc}`);
    return reply.return;
  }

  /** The agent's status, through the hypervisor, so it needs no network. */
  async status(): Promise<Status> {
    const command = { path: "talos-guest-agent", arg: ["status", "--json"], "capture-output": true };
    const { pid } = await this.askAgent("guest-exec", command);
    const result = await this.askAgent("guest-exec-status", { pid });
    return JSON.parse(Buffer.from(result["out-data"], "base64").toString());
  }

  /** Resolves once the agent has started in this boot, and has come to a verdict. */
  untilDecided(): Promise<Status> {
    return eventually(async () => {
      const status = await this.status();
      assert.notEqual(status.state, "waiting", `the agent keeps waiting: ${status.cause}`);
      return status;
    }, BOOT_MS);
  }

  untilState(state: string, cause = /./, timeoutMs?: number): Promise<Status> {
    return eventually(async () => {
      const status = await this.status();
      const problem = `the status is ${status.state} (${status.cause}), and not ${state}`;
      assert.ok(status.state === state && cause.test(status.cause), problem);
      return status;
    }, timeoutMs);
  }

  /** The addresses that the hypervisor is told, in their order. */
  async reported(): Promise<string[]> {
    const links: { "ip-addresses"?: Record<string, string>[] }[] = await this.askAgent("guest-network-get-interfaces");
    return links.flatMap((link) => link["ip-addresses"] ?? []).map((item) => `${item["ip-address"]}/${item.prefix}`);
  }

  /** Resolves once Talos answers at the node's address, in maintenance mode or with its kubelet running. */
  async untilUp(): Promise<void> {
    await eventually(async () => {
      if (isStuckOnCidata(this.machine.console())) {
        console.error("Talos is stuck in its own search for cidata, so the machine is started again");
        await this.machine.powerOff?.();
        await this.powerOn();
      }
      const { stage } = await this.spec("machinestatus");
      assert.equal(stage, this.hasConfig ? "running" : "maintenance", `the node stays in the stage ${stage}`);
    }, BOOT_MS);
  }

  async boot(): Promise<void> {
    await this.powerOn();
    await this.untilUp();
  }

  async powerOn(): Promise<void> {
    this.#agentPort?.close();
    this.#agentPort = undefined;
    await this.machine.powerOn();
  }

  /** Asks for a reboot or a shutdown as a hypervisor does, and waits until the boot has ended in that way. */
  async stopFromHost(how: PowerEvent): Promise<void> {
    await this.askAgent("guest-ping");
    const request = { execute: "guest-shutdown", arguments: { mode: how === "reboot" ? "reboot" : "powerdown" } };
    // This command has no reply.
    await this.#agentPort?.exchange(`${JSON.stringify(request)}\n{"execute": "guest-ping"}`);
    await this.untilOff(how);
  }

  async untilOff(how: PowerEvent): Promise<void> {
    assert.equal(await this.machine.untilOff(), how);
    // A boot that this cuts short fails too, which is no fault.
    const failure = this.machine.console().match(/.*(reboot|shutdown|reset) sequence: failed.*/);
    assert.equal(failure?.[0], undefined, `Talos did not go down cleanly: ${failure?.[0]}`);
  }
}
