import type { Logger } from "../../agent/src/model/ports.ts";
import type { NodeView } from "../../agent/src/model/view.ts";
import { type InProcessMachined, serveInProcess } from "../fakes/machined/in-process.ts";
import { type Apply, FakeNode } from "../fakes/machined/node.ts";
import { Status, StatusError } from "../fakes/machined/status.ts";
import { VirtualClock } from "../fakes/virtual-clock.ts";
import { AgentProcess, type Plant } from "./agent-process.ts";
import { ConfigJudge } from "./config-judge.ts";
import { Findings } from "./findings.ts";
import { type Hypervisor, qemuHost, vmwareHost } from "./hypervisors.ts";
import { Random } from "./random.ts";
import { ReportJudge } from "./report-judge.ts";
import { drawScenario, type Scenario } from "./scenario.ts";

/** Longer than a call's deadline and the longest back-off together. */
const REST_MS = 60_000;
/** Talos starts a service again this long after it ends. */
const RESTART_MS = 5000;

/** What a reboot clears. */
interface Boot {
  run: { facts?: string };
  judge: ConfigJudge;
  /** The agent could read the metadata all along, or has said that it is applied. */
  owesAddresses: boolean;
}

export function hasApplied(view: NodeView | undefined): boolean {
  return view?.status.state === "applied" && view.status.source !== null;
}

/** One node with its agent, its metadata and its judges. */
export class World {
  readonly clock = new VirtualClock();
  readonly findings = new Findings(this.clock);
  readonly random: Random;
  readonly scenario: Scenario;
  readonly node: FakeNode;
  readonly machined: InProcessMachined;
  readonly hypervisor: Hypervisor;
  /** The longest time that a message takes. */
  readonly latencyMs: number;
  /** Undefined while the node is off. */
  boot: Boot | undefined;
  process: AgentProcess | undefined;
  /** How many of the agent's next writes Talos refuses. */
  refusals = 0;
  /** How many writes the events so far could call for. */
  writeBudget = 0;
  /** Each stands in for the agent's next write, and is given the function that carries it out. */
  readonly races: ((write: () => void) => void)[] = [];
  /** The user's own file. */
  readonly file = { changes: [0], last: 0 };
  #outages = 0;
  #disturbedAt = 0;
  #reports: ReportJudge | undefined;
  readonly #plant: Plant | undefined;

  constructor(seed: number, plant?: Plant) {
    this.random = new Random(seed);
    this.scenario = drawScenario(this.random);
    const { name, version, platform, start, setting, userConfig } = this.scenario;
    const config = { [start === "state" ? "stateConfig" : "config"]: userConfig([0]) };
    const given = start === "state" || start === "platform" ? config : {};
    this.node = new FakeNode({ version, platform, ...given, nics: [], holdConfig: true, holdMeta: true }, this.clock);
    this.latencyMs = this.random.pick([0, 2, 2, 30, 400]);
    this.machined = serveInProcess(this.node, this.clock, () => this.random.duration(this.latencyMs));
    this.hypervisor = (this.scenario.files.metadata ? vmwareHost : qemuHost)(this.scenario, {
      text: (text) => this.findings.screen("what the hypervisor is told", text),
      addresses: (ips) => this.#reports?.checkList(ips),
      primary: (ip) => this.#reports?.checkPrimary(ip),
    });
    this.#plant = plant;
    this.#judgeWrites();
    this.findings.note(`${name} ${version} ${platform} start=${start} setting=${setting} latency=${this.latencyMs}`);
  }

  /** Sets a timer that a reboot cancels. */
  later(ms: number, action: () => void): void {
    const { boot } = this;
    this.clock.after(ms, () => this.boot === boot && action());
  }

  /** Call before anything happens to the node. If all has long been calm, the agent must have caught up. */
  disturb(): void {
    const { boot, node, process } = this;
    if (boot && process?.alive && this.#outages === 0 && this.clock.now() - this.#disturbedAt >= REST_MS) {
      const isPending = [node.config, node.stateConfig].some((text) => boot.judge.isProvisional(text));
      boot.judge.checkAtRest(isPending, process.agent.view.current.status.warnings);
      this.#reports?.atRest();
    }
    this.#disturbedAt = this.clock.now();
  }

  /** Talos is unwell from now until `end` is called, after `ms`. */
  outage(ms: number, end: () => void): void {
    this.#outages++;
    this.later(ms, () => {
      this.disturb();
      if (--this.#outages === 0) this.machined.setReachable(true);
      end();
    });
  }

  powerOn(): void {
    const { node, random, scenario } = this;
    const judge = new ConfigJudge(this.findings);
    this.boot = { run: {}, judge, owesAddresses: this.hypervisor.offersMetadata };
    this.writeBudget += 2;
    this.#outages = 0;
    this.hypervisor.setConnected(false);
    this.hypervisor.setConnected(true);
    node.boot();
    this.machined.api.resume();
    this.machined.setReachable(true);
    const during = (longestMs: number, what: string, action: () => void) =>
      this.later(random.duration(longestMs), () => {
        this.disturb();
        this.findings.note(what);
        action();
      });
    for (const nic of scenario.nics) {
      during(random.chance(15) ? 90_000 : 1000, `${nic.name} appears`, () => node.addNic(nic));
    }
    during(2000, "META is loaded", () => node.loadMeta());
    during(2000, "the agent starts", () => this.#startAgent());
    during(3000, "Talos looks for a config", () => {
      node.acquireConfig();
      judge.loaded(node.config);
    });
    const join = () => (node.config ? node.finishBoot() : this.later(20_000, join));
    this.later(random.duration(60_000), join);
  }

  powerOff(): void {
    this.boot?.judge.rebooted();
    this.boot = undefined;
    this.process?.kill();
    this.machined.setReachable(false);
  }

  #startAgent(): void {
    const { boot, clock, findings } = this;
    if (boot === undefined) return;
    const at = (level: string) => (message: string, fields?: object) => {
      const line = `${level} ${message} ${fields ? JSON.stringify(fields) : ""}`;
      findings.screen("the log", line);
      findings.note(`    agent: ${line}`);
    };
    const log: Logger = { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
    const process = new AgentProcess({
      clock,
      log,
      transport: this.machined.transport,
      kernel: this.node.netlink,
      hypervisor: this.hypervisor,
      lookMs: () => this.random.duration(3000),
      run: boot.run,
      plant: this.#plant,
      onCall: (path, request) => boot.judge.agentCalls(path, request),
      onDeath: () => {
        findings.note("the agent dies");
        boot.judge.blinded();
        if (this.boot === boot) this.outage(RESTART_MS, () => this.#startAgent());
      },
    });
    this.process = process;
    this.#reports = new ReportJudge(findings, this.scenario, this.node, process.signal);
    const onView = (view: NodeView) => {
      if (!process.alive) return;
      findings.screen("the status", JSON.stringify(view.status));
      findings.screen("/run", boot.run.facts);
      findings.screen("META", this.node.metaNetwork);
      boot.judge.warned(view.status.warnings);
      boot.owesAddresses ||= hasApplied(view);
    };
    process.agent.view.subscribe(onView, process.signal);
  }

  #judgeWrites(): void {
    const { node, findings } = this;
    const apply = node.apply.bind(node);
    node.apply = (request: Apply) => {
      if (request.caller === "user") return apply(request);
      if (request.caller === "socket" && request.mode !== "no-reboot") findings.violate("no reboot", request.mode);
      if (this.refusals > 0) {
        this.refusals--;
        this.boot?.judge.refused();
        findings.note("Talos refuses the agent's write");
        throw new StatusError(Status.invalidArgument, `diff:\n${request.text}`);
      }
      let outcome = (): ReturnType<typeof apply> => ({ mode: "no-reboot", details: "" });
      const write = () => {
        const replaced = [node.config, node.stateConfig];
        try {
          const result = apply(request);
          outcome = () => result;
          findings.note("the agent's write takes effect");
          this.boot?.judge.agentWrote(request.text, replaced);
        } catch (error) {
          findings.note("Talos refuses the agent's write");
          outcome = () => {
            throw error;
          };
        }
      };
      (this.races.shift() ?? ((action) => action()))(write);
      return outcome();
    };
  }
}
