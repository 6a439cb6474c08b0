import type { Logger } from "../../agent/src/model/ports.ts";
import type { NodeView } from "../../agent/src/model/view.ts";
import { type InProcessMachined, serveInProcess } from "../fakes/machined/in-process.ts";
import { FakeNode, type Mode } from "../fakes/machined/node.ts";
import { VirtualClock } from "../fakes/virtual-clock.ts";
import { onAgentsRequest, watchAgentsCalls } from "./agent-calls.ts";
import { AgentProcess, type Plant } from "./agent-process.ts";
import { type Boot, scheduleBoot } from "./boot.ts";
import { ConfigJudge } from "./config-judge.ts";
import { Findings } from "./findings.ts";
import { type Hypervisor, qemuHost, vmwareHost } from "./hypervisors.ts";
import { IdentityJudge } from "./identity-judge.ts";
import { checkIntruders, leaveOnlyConfigs } from "./intruders.ts";
import { KubeletJudge } from "./kubelet-judge.ts";
import { Machine } from "./machine.ts";
import { Media } from "./media.ts";
import { Membership } from "./membership.ts";
import type { Edition } from "./metadata.ts";
import { Power } from "./power.ts";
import { Random } from "./random.ts";
import { Reasons } from "./reasons.ts";
import { RemovalJudge } from "./removal-judge.ts";
import { ReportJudge } from "./report-judge.ts";
import type { Scenario } from "./scenario.ts";
import { StatusJudge } from "./status-judge.ts";
import { type AgentMode, type UserFile, VALUES } from "./user-config.ts";

// The YAML library reads the environment for each token, and the real one is slow to read.
process.env = { ...process.env };

/** Longer than a call's deadline and the longest back-off together. */
export const REST_MS = 60_000;
/** Also longer than the longest pause between writes, or after a refused one. */
export const LONG_REST_MS = 11 * 60_000;
/** Talos starts a service again this long after it ends. */
const RESTART_MS = 5000;

/** One node with its agent, its metadata and its judges. */
export class World {
  readonly clock = new VirtualClock();
  readonly findings = new Findings(this.clock);
  readonly random: Random;
  /** For the delays, of which the agent's code decides the number. A change to it so leaves a seed's events alone. */
  readonly #delays: Random;
  readonly scenario: Scenario;
  readonly machine: Machine;
  readonly node: FakeNode;
  readonly machined: InProcessMachined;
  readonly media: Media;
  readonly power: Power;
  readonly membership = new Membership(this);
  readonly identity = new IdentityJudge(this);
  readonly reasons: Reasons;
  readonly removals = new RemovalJudge(this);
  readonly kubelet = new KubeletJudge(this);
  /** The longest time that a message takes. */
  readonly latencyMs: number;
  hypervisor: Hypervisor;
  isChannelUp = true;
  /** False until an upgrade brings the agent to a node that is adopted. */
  hasAgent: boolean;
  /** Undefined while the node is off. */
  boot: Boot | undefined;
  process: AgentProcess | undefined;
  /** The call of the agent's that is taking effect just now. */
  agentsCall: string | undefined;
  /** How many of the agent's next writes Talos refuses. */
  refusals = 0;
  /** How many writes the events so far could call for. */
  writeBudget = 0;
  /** When the user last applied a whole config at once. */
  wholeFileAt = Number.NEGATIVE_INFINITY;
  /** Each stands in for the agent's next write, and is given the function that carries it out. */
  readonly races: ((write: () => void) => void)[] = [];
  file: UserFile;
  lastChange = 0;
  /** Every config that the user has sent. */
  readonly userTexts = new Set<string>();
  /** The modes of all configs so far, and of those since the last calm spell. */
  readonly modes = new Set<AgentMode>();
  readonly recentModes = new Set<AgentMode>();
  /** The agent's entries may have become the user's, by a release or by an edit. */
  isHandedOver = false;
  /** The user has sent their whole file since. */
  wholeFileAfterHandover = false;
  /** The running config of each calm spell in which it had the agent's entries. */
  readonly liveCopies = new Set<string>();
  /** The configs of that kind, or of another node, that the user has sent. */
  readonly sentCopies = new Set<string | undefined>();
  /** Another node's running config, and the metadata in it. */
  sibling: { config: string; edition: Edition } | undefined;
  /** When the agent's writes of the config took effect. */
  readonly writeTimes: number[] = [];
  /** The machine may have been a clone that the agent could not tell from a restore. */
  mayKeepOld = false;
  disturbedAt = 0;
  #outages = 0;
  #talosFailedAt = 0;
  #reports: ReportJudge | undefined;
  readonly #status = new StatusJudge(this);
  readonly #plant: Plant | undefined;

  constructor(random: Random, scenario: Scenario, plant?: Plant) {
    this.random = random;
    this.#delays = new Random(random.below(2 ** 31));
    this.scenario = scenario;
    const { name, version, platform, start, setting, firstMode, firstConfig, dhcp, nics } = this.scenario;
    this.file = { changes: [0], edits: [], mode: firstMode };
    this.machine = new Machine(this.scenario);
    this.media = new Media(scenario, this.machine);
    this.hasAgent = start !== "adopted";
    const given = start === "adopted" ? { stateConfig: firstConfig } : start === "platform" && { config: firstConfig };
    this.node = new FakeNode({ version, platform, ...given, nics: [], holdConfig: true, holdMeta: true }, this.clock);
    this.reasons = new Reasons(this.node, this.machine);
    this.latencyMs = this.random.pick([0, 2, 2, 30, 400]);
    this.machined = serveInProcess(this.node, this.clock, () => this.#delays.duration(this.latencyMs));
    this.hypervisor = this.#newHypervisor();
    this.power = new Power(this);
    this.#plant = plant;
    watchAgentsCalls(this);
    this.node.on("network", () => this.#observe());
    this.node.on("kubeletRestart", (cause) => {
      this.findings.note(`the kubelet restarts: ${cause}`);
      this.kubelet.restarted(cause);
    });
    const details = `mode=${firstMode} setting=${setting} dhcp=${dhcp} leases=${nics.map(({ lease }) => !!lease)}`;
    this.findings.note(
      `${name} ${version} ${platform} ${scenario.hypervisor} ${scenario.medium} start=${start} ${details} latency=${this.latencyMs}`,
    );
  }

  /** There is a config, and no try or staged change keeps the agent from writing it. */
  get isConfigSettled(): boolean {
    const { config, stateConfig } = this.node;
    return config !== undefined && config === stateConfig;
  }

  get hasAllNics(): boolean {
    return this.node.tables.nics.length === this.machine.macs.length;
  }

  /** In a calm spell: the agent may write the config, and no write of its own can still be paused. */
  get hasCaughtUp(): boolean {
    const now = this.clock.now();
    const recentWrites = this.writeTimes.filter((time) => now - time < LONG_REST_MS).length;
    const mayBePaused = now - this.disturbedAt < LONG_REST_MS && (recentWrites >= 3 || this.boot?.judge.wasRefused);
    return this.reasons.config.mode === "apply" && this.isConfigSettled && !mayBePaused;
  }

  /** The agent has had time to get over the last fault of machined. */
  get isTalosWell(): boolean {
    return this.#outages === 0 && this.clock.now() - this.#talosFailedAt >= REST_MS;
  }

  /** Just after a change of mode, a change of META may count on entries that a whole config has dropped a moment ago. */
  get crossesWholeFile(): boolean {
    const isRecent = this.clock.now() - this.wholeFileAt <= 3 * this.latencyMs;
    return this.agentsCall === "change of META" && this.recentModes.size > 1 && isRecent;
  }

  talosFailed(): void {
    this.#talosFailedAt = this.disturbedAt = this.clock.now();
  }

  /** Sets a timer that a reboot cancels. */
  later(ms: number, action: () => void): void {
    const { boot } = this;
    this.clock.after(ms, () => this.boot === boot && action());
  }

  /** Call before anything happens to the node. */
  disturb(): void {
    this.#judgeIfCalm();
    this.disturbedAt = this.clock.now();
    this.identity.disturbed();
  }

  /** Lets time pass until nothing has happened for `ms`. */
  async rest(ms: number): Promise<void> {
    const left = () => (this.#outages > 0 || !this.boot ? ms : this.disturbedAt + ms - this.clock.now());
    for (let round = 0; round < 20 && left() > 0; round++) await this.clock.advance(left());
    this.#judgeIfCalm();
  }

  /** If all has long been calm, the agent must have caught up. */
  #judgeIfCalm(): void {
    const { boot, node, process, reasons } = this;
    const calmMs = this.clock.now() - this.disturbedAt;
    if (!boot || !process?.alive || this.#outages > 0 || calmMs < REST_MS) return;
    if (!this.hasAllNics || boot.isGoingDown) return;
    boot.judge.checkAtRest(node.config, node.stateConfig, process.agent.view.current.status.warnings);
    this.#reports?.atRest();
    boot.hasJoined = node.stage === "running";
    if (this.isConfigSettled) reasons.settled();
    // A whole file has replaced the entries that had become the user's.
    if (this.isConfigSettled && reasons.isActive && this.wholeFileAfterHandover) this.isHandedOver = false;
    this.recentModes.clear();
    this.recentModes.add(reasons.config.mode);
    this.removals.checkAtRest(calmMs >= LONG_REST_MS);
    this.kubelet.atRest();
    this.membership.atRest();
    this.identity.atRest(calmMs >= LONG_REST_MS);
    this.#status.atRest();
    const { config = "" } = node;
    if (this.hasCaughtUp && !this.isHandedOver && config.includes("LEDGER=")) this.liveCopies.add(config);
  }

  #observe(): void {
    const { boot, node, reasons, membership } = this;
    if (boot === undefined) return;
    const { mode, values } = reasons.config;
    if (node.config !== undefined) boot.firstMode ??= mode;
    // Without a config, the agent has its default settings.
    this.recentModes.add(node.config === undefined ? "apply" : mode);
    if (node.config !== undefined) this.modes.add(mode);
    if (mode === "release") {
      reasons.startOver();
      this.removals.held.clear();
    }
    if (mode === "release" || values.includes(VALUES.retyped))
      [this.isHandedOver, this.wholeFileAfterHandover] = [true, false];
    reasons.accepted = membership.readable() ?? reasons.accepted;
    this.removals.observe();
    this.kubelet.observe();
    this.identity.observe();
    this.#status.observe();
    checkIntruders(this);
  }

  kubeletStarted(): void {
    if (this.boot) this.boot.runsPods = true;
    this.writeBudget += 1;
    if (!this.identity.hasJoined) this.removals.joinedAnew(this.node.nodeName);
    this.membership.kubeletStarted();
    this.kubelet.started();
    this.identity.observe();
  }

  applyAsUser(text: string, mode: Mode, tryMs: number): void {
    const { agentsCall, reasons } = this;
    this.userTexts.add(text);
    reasons.consider(text);
    this.agentsCall = undefined;
    this.node.applyAsUser(text, mode, tryMs);
    this.agentsCall = agentsCall;
  }

  /** Call after a change of the machine's metadata or of the way to it. */
  offerMetadata(): void {
    const { boot, machine, scenario } = this;
    this.hypervisor.refresh();
    if (boot === undefined) return;
    if (!boot.hasJoined || scenario.setting === "FOLLOW=live") boot.owed = undefined;
    boot.sawBadMetadata ||= machine.isInvalid;
    this.#observe();
  }

  /** Talos is unwell from now until `end` is called, after `ms`. */
  outage(ms: number, end: () => void): void {
    this.#outages++;
    this.later(ms, () => {
      this.disturb();
      this.talosFailed();
      if (--this.#outages === 0) this.machined.setReachable(true);
      end();
    });
  }

  powerOn(): void {
    const { node, machine, reasons, media } = this;
    this.findings.note("the node boots");
    if (node.stateConfig === undefined) this.#startAnew();
    this.boot = {
      run: {},
      judge: new ConfigJudge(this.findings, this.power.owesWarning, () => this.identity.hasJoinedName),
      owed: undefined,
      beganWithNetwork: media.showsNetwork,
      hasJoined: false,
      runsPods: false,
      isGoingDown: false,
      sawBadMetadata: machine.isInvalid,
    };
    this.power.owesWarning = false;
    this.boot.owed = this.membership.poweredOn();
    this.identity.poweredOn();
    this.writeBudget += 2;
    this.#outages = 0;
    this.disturbedAt = this.clock.now();
    this.hypervisor = this.#newHypervisor();
    this.isChannelUp = true;
    reasons.consider(node.stateConfig);
    node.boot({ uuid: machine.uuid });
    this.machined.api.resume();
    this.machined.setReachable(true);
    scheduleBoot(this, () => this.#startAgent());
  }

  powerOff(): void {
    this.boot?.judge.rebooted();
    this.boot = undefined;
    this.process?.kill();
    this.machined.setReachable(false);
  }

  /** The first boot, or one after a reset. */
  #startAnew(): void {
    leaveOnlyConfigs(this);
    this.machine.hasDhcpName = false;
    this.reasons.startOver();
    this.removals.reset();
    this.kubelet.excuse();
  }

  #newHypervisor(): Hypervisor {
    const hypervisor = (this.machine.hypervisor === "vmware" ? vmwareHost : qemuHost)(this.media, {
      text: (text) => this.findings.screen("what the hypervisor is told", text),
      addresses: (ips) => this.#reports?.checkList(ips),
      primary: (ip) => this.#reports?.checkPrimary(ip),
    });
    hypervisor.refresh();
    return hypervisor;
  }

  #startAgent(): void {
    const { boot, clock, findings } = this;
    if (boot === undefined) return;
    boot.agentStartedAt ??= clock.now();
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
      lookMs: () => this.#delays.duration(3000),
      run: boot.run,
      uuid: this.machine.uuid,
      plant: this.#plant,
      onCall: (path, request) => onAgentsRequest(this, path, request),
      onDeath: () => {
        findings.note("the agent dies");
        boot.judge.blinded();
        if (this.boot === boot) this.outage(RESTART_MS, () => this.#startAgent());
      },
    });
    this.process = process;
    this.#reports = new ReportJudge(this, process.signal);
    const onView = (view: NodeView) => {
      if (!process.alive) return;
      findings.screen("the status", JSON.stringify(view.status));
      findings.screen("/run", boot.run.facts);
      boot.judge.warned(view.status.warnings);
      this.#status.observe();
    };
    process.agent.view.subscribe(onView, process.signal);
  }
}
