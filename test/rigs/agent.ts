import { type ChildProcess, spawn } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Status } from "../../agent/src/model/status.ts";
import type { Kernel } from "../fakes/machined/kernel.ts";
import { DEFAULT_UUID } from "../fakes/machined/options.ts";
import { type Machined, type MachinedOptions, startMachined } from "../fakes/machined/server.ts";
import type { DownStage, DownTimes } from "../fakes/machined/way-down.ts";
import { inNewNetwork, OWN_NETWORK } from "./new-network.ts";
import { newRootFolder } from "./root-folder.ts";

/** `make binary` builds it. TALOS_GUEST_AGENT names another build. */
export const AGENT_BINARY = process.env.TALOS_GUEST_AGENT ?? join(import.meta.dirname, "../../_out/talos-guest-agent");

/** Polls until `probe` gives something truthy, and returns that. A long wait polls less, as many tests wait at once. */
export async function waitFor<T>(
  what: string | (() => string),
  probe: () => T | Promise<T>,
  timeoutMs = 60_000,
): Promise<NonNullable<T>> {
  const deadline = performance.now() + timeoutMs;
  for (let polls = 0; ; polls++) {
    const value = await probe();
    if (value) return value;
    if (performance.now() > deadline)
      throw new Error(`timed out waiting for ${typeof what === "string" ? what : what()}`);
    await delay(Math.min(5 + 2 * polls, 30));
  }
}

/** A scratch folder for `--root`. */
export class Root {
  readonly path = newRootFolder();
  readonly socketPath = join(this.path, "system/run/machined/machine.sock");

  constructor(uuid: string | null = DEFAULT_UUID) {
    for (const folder of ["dev", "proc", "run", "sys/class/block", "sys/class/net", "system/run/machined"]) {
      mkdirSync(join(this.path, folder), { recursive: true });
    }
    if (uuid !== null) this.setUuid(uuid);
  }

  write(path: string, content: string | Uint8Array): void {
    mkdirSync(dirname(join(this.path, path)), { recursive: true });
    writeFileSync(join(this.path, path), content);
  }

  setUuid(uuid: string): void {
    this.write("sys/class/dmi/id/product_uuid", `${uuid}\n`);
  }

  /** As a reboot does. */
  clearRun(): void {
    rmSync(join(this.path, "run"), { recursive: true });
    mkdirSync(join(this.path, "run"));
  }

  remove(): void {
    rmSync(this.path, { recursive: true, force: true });
  }
}

export interface AgentOptions {
  args?: string[];
  env?: Record<string, string>;
  /** A command that gets the agent's command line as its last arguments. */
  wrapper?: string[];
  /**
   * A private network namespace, which the agent may change. By default it gets an empty one, and no right to change
   * that. To let it reach a server of the test, see ./loopback.ts.
   */
  network?: PrivateNetwork;
}

/** Root gets its capabilities back at every exec unless they leave the bounding set, which only root may shrink. */
export const WITHOUT_NET_ADMIN = [
  ...["setpriv", "--no-new-privs", "--inh-caps=-net_admin", "--ambient-caps=-net_admin"],
  ...(process.geteuid?.() === 0 ? ["--bounding-set=-net_admin"] : []),
];

/** "empty" is a new one. Otherwise it is the command that enters one, from test/rigs/private-network.ts. */
type PrivateNetwork = "empty" | { readonly enter: readonly string[] };

function confinedTo(network: PrivateNetwork | undefined): readonly string[] {
  if (network === undefined) return [...(process.env[OWN_NETWORK] ? [] : inNewNetwork()), ...WITHOUT_NET_ADMIN];
  return network === "empty" ? ["unshare", "--net"] : network.enter;
}

/** What a test sees of one run of the agent. */
export abstract class AgentRun {
  /** Standard output and standard error so far. */
  log = "";
  running = true;
  readonly #root: Root;

  constructor(root: Root) {
    this.#root = root;
  }

  /** Undefined until status.json exists. After a restart it may still be the last run's. */
  status(): Status | undefined {
    const path = join(this.#root.path, "run/talos-guest-agent/status.json");
    return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
  }

  /** Like `waitFor`, but it fails at once if the agent exits, and shows the agent's status and log. */
  waitFor<T>(what: string, probe: () => T | Promise<T>, timeoutMs?: number): Promise<NonNullable<T>> {
    const describe = (): string => `${what}\nstatus: ${JSON.stringify(this.status())}\nlog:\n${this.log}`;
    const checked = async (): Promise<T> => {
      const value = await probe();
      if (!value && !this.running) throw new Error(`the agent exited (${await this.kill()}) before ${describe()}`);
      return value;
    };
    return waitFor(describe, checked, timeoutMs);
  }

  /** Waits for a state, such as `applied`, or for a test of the status to hold. */
  waitForStatus(wanted: Status["state"] | ((status: Status) => unknown), timeoutMs?: number): Promise<Status> {
    const holds = typeof wanted === "string" ? (status: Status) => status.state === wanted : wanted;
    const probe = (): Status | undefined => [this.status()].find((status) => status && holds(status));
    return this.waitFor(`the status ${wanted}`, probe, timeoutMs);
  }

  /** Both give the exit code, or the name of the signal. */
  abstract stop(): Promise<number | string>;
  abstract kill(): Promise<number | string>;
}

/** `talos-guest-agent run --root`, in a process group of its own. */
export class Agent extends AgentRun {
  readonly process: ChildProcess;
  /** The exit code, or the name of the signal. */
  readonly exited: Promise<number | string>;

  constructor(root: Root, { args = [], env = {}, wrapper = [], network }: AgentOptions = {}) {
    super(root);
    if (!existsSync(AGENT_BINARY)) throw new Error(`${AGENT_BINARY} is missing: run \`make binary\``);
    const [command = "", ...rest] = [
      ...confinedTo(network),
      ...wrapper,
      AGENT_BINARY,
      "run",
      "--root",
      root.path,
      ...args,
    ];
    this.process = spawn(command, rest, { env: { PATH: process.env.PATH, ...env }, detached: true, stdio: "pipe" });
    for (const output of [this.process.stdout, this.process.stderr]) {
      output?.setEncoding("utf8").on("data", (text) => {
        this.log += text;
      });
    }
    const kill = (): void => this.#signal("SIGKILL");
    process.on("exit", kill);
    this.exited = new Promise((resolve) => {
      this.process.on("error", (error) => {
        this.log += `${error.message}\n`;
      });
      this.process.on("close", (code, signal) => {
        this.running = false;
        process.off("exit", kill);
        resolve(code ?? signal ?? "");
      });
    });
  }

  /** SIGTERM, and SIGKILL after 10 s, as Talos does. */
  async stop(): Promise<number | string> {
    this.#signal("SIGTERM");
    const timer = setTimeout(() => this.#signal("SIGKILL"), 10_000);
    return this.exited.finally(() => clearTimeout(timer));
  }

  kill(): Promise<number | string> {
    this.#signal("SIGKILL");
    return this.exited;
  }

  #signal(signal: NodeJS.Signals): void {
    try {
      if (this.running && this.process.pid) process.kill(-this.process.pid, signal);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
    }
  }
}

export interface Rig {
  root: Root;
  machined: Machined;
  node: Machined["node"];
  startAgent(options?: AgentOptions): Agent;
  /** Ends `agent` with the node, like those that `startAgent` gives. */
  track<Run extends AgentRun>(agent: Run): Run;
  /** Takes the node down cleanly, and stops the agents last, as Talos does. `reboot` then starts the node again. */
  goDown(stage?: DownStage, times?: DownTimes): Promise<void>;
  /** Kills the agents, empties /run and boots the node again with `changes`. No agent is started. */
  reboot(changes?: Parameters<Machined["reboot"]>[0]): Promise<void>;
  close(): Promise<void>;
}

/** A scratch root with the machined stand-in on its socket. Given a test's context, it closes when the test ends. */
export async function startRig(
  options: Omit<MachinedOptions, "socketPath"> = {},
  test?: { after(action: () => Promise<void>): void },
  newKernel?: () => Kernel,
): Promise<Rig> {
  const root = new Root(options.uuid);
  const machined = await startMachined({ ...options, socketPath: root.socketPath }, newKernel);
  const agents: AgentRun[] = [];
  const killAgents = () => Promise.all(agents.splice(0).map((agent) => agent.kill()));
  const rig: Rig = {
    root,
    machined,
    node: machined.node,
    startAgent: (agentOptions) => rig.track(new Agent(root, agentOptions)),
    track(agent) {
      agents.push(agent);
      return agent;
    },
    async goDown(stage, times) {
      await machined.node.goDown(stage, times);
      await Promise.all(agents.splice(0).map((agent) => agent.stop()));
    },
    async reboot(changes) {
      await killAgents();
      root.clearRun();
      if (changes?.uuid) root.setUuid(changes.uuid);
      await machined.reboot(changes);
    },
    async close() {
      await killAgents();
      await machined.stop();
      root.remove();
    },
  };
  test?.after(rig.close);
  return rig;
}
