import { EventEmitter } from "node:events";
import type { Clock } from "../../../agent/src/model/ports.ts";
import { type Kernel, type KernelState, KernelTables, needsAnotherPass, simulatedKernel } from "./kernel.ts";
import { nodeIpsOf, pinsOf } from "./kubelet.ts";
import { type Doc, decodeConfig, type MachineConfig } from "./machine-config.ts";
import { META_BYTES, metaId, NETWORK_KEY, readMetaNetwork, sizeOf } from "./meta.ts";
import { SimulatedNetlink } from "./netlink.ts";
import { publishLinksAndAddresses, publishRoutes, publishSpecs } from "./network-resources.ts";
import { NetworkSpecs } from "./network-specs.ts";
import {
  DEFAULT_MAC,
  DEFAULT_UUID,
  type FakeNic,
  type ForeignAddress,
  type ForeignLink,
  type NodeOptions,
  type PlatformNetwork,
} from "./options.ts";
import { patchConfig } from "./patch.ts";
import { Status, StatusError } from "./status.ts";
import { emptyStore, type Kind } from "./store.ts";
import { diff, validateConfig, whyReboot } from "./validate.ts";
import { type DownStage, type DownTimes, walkDown } from "./way-down.ts";

/** In the order of their numbers on the wire. */
export const MODES = ["reboot", "auto", "no-reboot", "staged", "try"] as const;
export type Mode = (typeof MODES)[number];
/** `socket` is the agent. `user` is a test's own call, and `tls` is talosctl. */
export type Caller = "socket" | "maintenance" | "tls" | "user";

export interface Apply {
  caller: Caller;
  mode: Mode;
  text: string;
  dryRun?: boolean;
  tryMs?: number;
  /** Set if Talos said no. */
  error?: string;
}

export interface PowerRequest {
  action: "reboot" | "shutdown";
  force: boolean;
  /** Talos answered OK and did nothing. */
  dropped: boolean;
}

interface Events {
  /** A config was accepted. */
  apply: [Apply];
  /** A reboot or shutdown has begun. Nothing more happens until someone calls `goDown` or `boot`. */
  power: [PowerRequest];
  /** On the way down, the last pod is about to stop, and the CRI after it. */
  podsStopping: [];
  /** Every connection is lost. */
  disconnect: [];
  breakWatches: [kind: Kind | undefined, how: "errored" | "status"];
  /** An apply has saved its config and has yet to activate it. Up to Talos 1.12 another apply can come between. */
  saved: [];
  /** Talos has made a pass over the kernel. */
  network: [];
  /** With what changed, such as `node IP 192.0.2.21 to 192.0.2.22`. */
  kubeletRestart: [cause: string];
}

/** Talos lists a route this long after the address that it needs. */
const ROUTE_DELAY_MS = 10;

/** A Talos node as machined shows it, with no transport and no timers but the clock's. */
export class FakeNode extends EventEmitter<Events> {
  options: NodeOptions;
  store = emptyStore();
  /** Every call that came in over a transport, across boots. */
  readonly calls: { caller: Caller; method: string; type?: string }[] = [];
  /** Every attempt to apply a config, across boots. */
  readonly applies: Apply[] = [];
  readonly powerRequests: PowerRequest[] = [];
  /** The config in STATE. */
  stateConfig: string | undefined;
  /** META as it is on the disk, by key. Change it with `setMeta`. */
  readonly meta = new Map<number, string>();
  /** Every write or deletion that came in over a transport and took effect, across boots. */
  readonly metaWrites: { key: number; value: string | undefined }[] = [];
  /** How often a changed name or node IP restarted the running kubelet, across boots. */
  kubeletRestarts = 0;
  /** The kubelet's addresses. They stay as they are while no address is suitable. */
  nodeIps: string[] = [];
  /** The name that the kubelet registers. */
  nodeName: string | undefined;
  readonly netlink = new SimulatedNetlink(this);
  tables = new KernelTables();
  specs!: NetworkSpecs;
  network: KernelState = { links: [], addresses: [], routes: [] };
  /** Where the maintenance listener is said to be. A transport that opens one sets it. */
  #maintenanceAddress: string | undefined;
  readonly #clock: Clock;
  readonly #newKernel: () => Kernel;
  #kernel: Kernel;
  #active: MachineConfig | undefined;
  #metaNetwork: PlatformNetwork | undefined;
  #cancelRoutes: (() => void) | undefined;
  #heldVips = new Set<string>();
  #defaultAddress: string | undefined;
  #statusesLag = false;
  #cancelRollback: (() => void) | undefined;
  #cancelWayDown: (() => void) | undefined;
  /** What machined has in memory, once the volumes are torn down and nothing reaches the disk. */
  #unflushedMeta: Map<number, string> | undefined;

  constructor(options: NodeOptions, clock: Clock, newKernel = simulatedKernel) {
    super();
    this.setMaxListeners(0);
    this.options = options;
    this.stateConfig = options.stateConfig;
    for (const [key, value] of Object.entries(options.meta ?? {})) this.meta.set(Number(key), value);
    this.metaNetwork = options.metaNetwork ?? this.metaNetwork;
    this.#clock = clock;
    this.#newKernel = newKernel;
    this.#kernel = newKernel();
    this.boot();
  }

  get version(): string {
    return this.options.version ?? "v1.12.6";
  }

  get minor(): number {
    return Number(this.version.split(".")[1]);
  }

  get patch(): number {
    return Number.parseInt(this.version.split(".")[2] ?? "", 10);
  }

  get platform(): string {
    return this.options.platform ?? "nocloud";
  }

  get stage(): string {
    return (this.store.machine.get("machine")?.spec as { stage: string } | undefined)?.stage ?? "unknown";
  }

  /** The running config. */
  get config(): string | undefined {
    return this.#active?.text;
  }

  get hostname(): string | undefined {
    return (this.store.hostname.get("hostname")?.spec as { hostname: string } | undefined)?.hostname;
  }

  get metaNetwork(): string | undefined {
    return this.meta.get(NETWORK_KEY);
  }

  /** Changes the disk alone: Talos sees it at the next boot. */
  set metaNetwork(value: string | undefined) {
    if (value === undefined) this.meta.delete(NETWORK_KEY);
    else this.meta.set(NETWORK_KEY, value);
  }

  get nodeIp(): string | undefined {
    return this.nodeIps[0];
  }

  /** The subnets that the running config pins the kubelet to. */
  get pins(): string[] {
    return pinsOf(this.#active);
  }

  /** The configs that the agent wrote and Talos accepted. */
  get agentWrites(): string[] {
    const fromAgent = ({ caller }: Apply): boolean => caller === "socket" || caller === "maintenance";
    return this.applies.filter((apply) => fromAgent(apply) && !apply.error && !apply.dryRun).map(({ text }) => text);
  }

  /** The global addresses that the kernel has, on one link or on all. */
  addresses(link?: string): string[] {
    const global = this.network.addresses.filter(({ scope }) => scope === "global");
    return global.filter((item) => (link ?? item.link) === item.link).map(({ address }) => address);
  }

  /** Boots again. STATE and META stay, and `changes` replace options: another platform, other NICs, a new UUID. */
  boot(changes: NodeOptions = {}): void {
    this.emit("disconnect");
    this.#cancelRollback?.();
    this.#cancelWayDown?.();
    this.#unflushedMeta = undefined;
    this.options = { ...this.options, ...changes };
    const { nics = [{ name: "eth0", mac: DEFAULT_MAC }], uuid = DEFAULT_UUID, services = [] } = this.options;
    this.store = emptyStore();
    this.#kernel = this.#newKernel();
    this.#active = undefined;
    this.#metaNetwork = undefined;
    this.tables = new KernelTables();
    this.nodeIps = [];
    this.nodeName = undefined;
    this.#heldVips.clear();
    this.#defaultAddress = undefined;
    this.setStage("booting");
    this.announceMaintenance(this.#maintenanceAddress);
    this.store.platform.set("platformmetadata", { platform: this.platform });
    this.store.system.set("systeminformation", { manufacturer: "stand-in", uuid: uuid ?? undefined });
    for (const id of ["machined", "containerd", "ext-talos-guest-agent", ...services]) this.setService(id, true);
    this.setNics(nics);
    if (!this.options.holdMeta) this.loadMeta();
    if (!this.options.holdConfig) this.acquireConfig();
  }

  /**
   * The clean way down, where `boot` alone is a loss of power. It resolves when Talos would send SIGTERM to the
   * extension, and never if `boot` comes first. A reset then wipes STATE and keeps META.
   */
  goDown(stage: DownStage = "rebooting", times: DownTimes = {}): Promise<void> {
    this.#cancelWayDown?.();
    this.setStage(stage);
    return new Promise((resolve) => {
      this.#cancelWayDown = walkDown(this.#clock, times, {
        stopKubelet: () => this.setService("kubelet", false),
        stopCri: () => {
          this.emit("podsStopping");
          for (const id of ["etcd", "cri"]) this.setService(id, false);
        },
        tearDownVolumes: () => {
          this.#unflushedMeta ??= new Map(this.meta);
        },
        stopExtensions: () => {
          if (stage === "resetting") this.wipeState();
          resolve();
        },
      });
    });
  }

  /** As `talosctl reset --system-labels-to-wipe STATE,EPHEMERAL` leaves the disk. */
  wipeState(): void {
    this.stateConfig = undefined;
  }

  /** Takes the config from STATE, else from the platform, else enters maintenance mode. */
  acquireConfig(): void {
    const text = this.stateConfig ?? this.options.config;
    if (text === undefined) this.setStage("maintenance");
    else this.#acquire(decodeConfig(text, this.minor), this.stateConfig === undefined);
  }

  #acquire(config: MachineConfig, save: boolean): void {
    this.#setActive(config);
    if (save) this.#setPersistent(config);
    this.#leaveMaintenance(config);
  }

  /** A partial config keeps the node in maintenance mode, even when the platform has a whole one. */
  #leaveMaintenance({ v1alpha1 }: MachineConfig): void {
    this.setStage(v1alpha1 ? "booting" : "maintenance");
    if (v1alpha1 && this.options.running) this.finishBoot();
  }

  /** Keeps a pending try from being rolled back, for a node whose kernel is about to go. */
  cancelRollback(): void {
    this.#cancelRollback?.();
  }

  /** Starts the kubelet, and etcd on a control plane, and reaches the stage `running`. */
  finishBoot(): void {
    const etcd = this.#active?.v1alpha1?.machine?.type === "worker" ? [] : ["etcd"];
    for (const id of ["apid", "cri", "kubelet", ...etcd]) this.setService(id, true);
    this.setStage("running");
  }

  setStage(stage: string): void {
    this.store.machine.set("machine", { stage, status: { ready: stage === "running", unmetConditions: [] } });
  }

  /** Talos has this resource in every stage and version, whether or not anything listens there. */
  announceMaintenance(listenAddress: string | undefined): void {
    this.#maintenanceAddress = listenAddress;
    this.store.maintenance.replace(new Map(listenAddress ? [["maintenance", { listenAddress }]] : []));
  }

  setService(id: string, running: boolean): void {
    if (running) this.store.service.set(id, { running, healthy: true, unknown: false });
    else this.store.service.delete(id);
  }

  loadMeta(): void {
    for (const [key, value] of this.meta) this.#publishMeta(key, value);
    this.store.metaLoaded.set("meta-loaded", { done: true });
  }

  /** Writes or deletes a key. Throws a StatusError if META has no room. */
  setMeta(key: number, value: string | undefined): void {
    const meta = this.#unflushedMeta ?? this.meta;
    if (value === undefined) meta.delete(key);
    else if (sizeOf(new Map(meta).set(key, value)) <= META_BYTES) meta.set(key, value);
    else throw new StatusError(Status.resourceExhausted, "meta write failed");
    this.#publishMeta(key, value);
  }

  hasMeta(key: number): boolean {
    return (this.#unflushedMeta ?? this.meta).has(key);
  }

  setMetaNetwork(value: string | undefined): void {
    this.setMeta(NETWORK_KEY, value);
  }

  /** Takes all the room that is left, with the key that Omni uses. */
  fillMeta(): void {
    this.setMeta(0x0c, "");
    this.setMeta(0x0c, "x".repeat(META_BYTES - sizeOf(this.meta)));
  }

  #publishMeta(key: number, value: string | undefined): void {
    if (value === undefined) this.store.metaKey.delete(metaId(key));
    else this.store.metaKey.set(metaId(key), { value });
    if (key !== NETWORK_KEY) return;
    this.#metaNetwork = readMetaNetwork(value, this);
    this.reconcile();
  }

  /** For this boot. Use it to plug, unplug or rename NICs, and to grant or withdraw leases. */
  setNics(nics: FakeNic[]): void {
    this.tables.nics = nics.map((nic) => ({ permanentMac: nic.mac, driver: "virtio_net", ...nic }));
    this.reconcile();
  }

  addNic(nic: FakeNic): void {
    this.setNics([...this.tables.nics, nic]);
  }

  addForeign({ links = [], addresses = [] }: { links?: ForeignLink[]; addresses?: ForeignAddress[] }): void {
    this.tables.foreignLinks.push(...links);
    this.tables.foreignAddresses.push(...addresses);
    this.reconcile();
  }

  /** Takes link names and addresses with their prefix. */
  removeForeign(...names: string[]): void {
    const { tables } = this;
    tables.foreignLinks = tables.foreignLinks.filter(({ name }) => !names.includes(name));
    tables.foreignAddresses = tables.foreignAddresses.filter(
      ({ link, address }) => !names.includes(link) && !names.includes(address),
    );
    this.reconcile();
  }

  /** Wins or loses the election for a VIP of the config. */
  holdVip(ip: string, held = true): void {
    if (held) this.#heldVips.add(ip);
    else this.#heldVips.delete(ip);
    this.reconcile();
  }

  /** Derives the network again. Every method here does so itself. */
  reconcile(): void {
    const { tables } = this;
    const specs = new NetworkSpecs({
      nics: tables.nics,
      foreignLinks: tables.foreignLinks,
      minor: this.minor,
      patch: this.patch,
      config: this.#active,
      platform: this.platform === "metal" ? this.#metaNetwork : this.options.platformNetwork,
      heldVips: this.#heldVips,
      defaultAddress: this.#defaultAddress,
    });
    this.#defaultAddress = specs.defaultAddress;
    this.specs = specs;
    publishSpecs(this.store, specs);
    for (let again = true; again; ) {
      this.network = this.#kernel(specs, tables);
      again = needsAnotherPass(specs, tables.deleted);
      tables.deleted.clear();
      if (!this.#statusesLag) this.#publishKernel();
      this.#followWithKubelet(specs);
      this.emit("network");
    }
  }

  #publishKernel(): void {
    publishLinksAndAddresses(this.store, this.network, this.tables.nics.length > 0);
    const { network } = this;
    this.#cancelRoutes?.();
    if (!publishRoutes(this.store, network, false)) return;
    this.#cancelRoutes = this.#clock.after(ROUTE_DELAY_MS, () => publishRoutes(this.store, network, true));
  }

  #followWithKubelet(specs: NetworkSpecs): void {
    if (!this.#active?.v1alpha1) return;
    const found = nodeIpsOf(this.#active, specs, this.network);
    const [name, ips] = [this.hostname ?? this.nodeName, found.length > 0 ? found : this.nodeIps];
    const changes = [
      ...(this.nodeName && name !== this.nodeName ? [`name ${this.nodeName} to ${name}`] : []),
      ...(this.nodeIp && `${ips}` !== `${this.nodeIps}` ? [`node IP ${this.nodeIps} to ${ips}`] : []),
    ];
    [this.nodeName, this.nodeIps] = [name, ips];
    // Talos shows them as soon as it has a config, before the kubelet runs.
    if (ips.length > 0) this.store.nodeIp.set("kubelet", { addresses: ips });
    if (changes.length === 0 || !this.store.service.get("kubelet")) return;
    this.kubeletRestarts++;
    this.store.service.set("kubelet", { running: false, healthy: false, unknown: true });
    this.setService("kubelet", true);
    this.emit("kubeletRestart", changes.join(", "));
  }

  /** Talos reads the kernel at a limited rate. While `lag` holds, the specs change and the statuses do not. */
  lagStatuses(lag: boolean): void {
    this.#statusesLag = lag;
    this.reconcile();
  }

  /** As `talosctl apply-config`. Throws a StatusError where Talos refuses. */
  applyAsUser(text: string, mode: Mode = "no-reboot", tryMs?: number): void {
    const first = this.stage === "maintenance" && this.minor <= 12;
    this.apply({ caller: "user", text, mode: first && mode === "no-reboot" ? "auto" : mode, tryMs });
  }

  /** As `talosctl patch machineconfig`, with a strategic merge patch. */
  patchAsUser(patch: string | Doc, mode: Mode = "no-reboot", tryMs?: number): void {
    this.applyAsUser(patchConfig(this.config ?? "", patch), mode, tryMs);
  }

  /** Returns the mode that was used, and Talos's description of it. */
  apply(request: Apply): { mode: Mode; details: string } {
    const record = { ...request };
    this.applies.push(record);
    try {
      if (request.caller === "maintenance" && this.stage !== "maintenance") {
        throw new StatusError(Status.unavailable, "the maintenance listener has closed");
      }
      const viaListener = request.caller !== "socket" && this.stage === "maintenance" && this.minor <= 12;
      const result = viaListener ? this.#applyInMaintenance(request) : this.#apply(request);
      if (!request.dryRun) this.emit("apply", record);
      return result;
    } catch (error) {
      record.error = (error as Error).message;
      throw error;
    }
  }

  #applyInMaintenance({ text, mode, dryRun }: Apply): { mode: Mode; details: string } {
    // Talos leaves this listener at gRPC's default limit.
    if (Buffer.byteLength(text) > 4 * 2 ** 20)
      throw new StatusError(Status.resourceExhausted, "grpc: received message larger than max");
    if (mode === "no-reboot" || mode === "staged") {
      throw new StatusError(Status.unimplemented, `--mode='${mode}' is not supported in maintenance mode`);
    }
    let config: MachineConfig;
    try {
      config = decodeConfig(text, this.minor);
    } catch (error) {
      throw new StatusError(Status.unknown, `failed to parse config: ${(error as Error).message}`);
    }
    validateConfig(config, this);
    // The listener asks for the disk even where Talos is installed already.
    const install = config.v1alpha1?.machine?.install;
    if (this.platform === "metal" && config.v1alpha1 && !install?.disk && !install?.diskSelector) {
      const problem = "1 error occurred:\n\t* either install disk or diskSelector should be defined";
      throw new StatusError(Status.invalidArgument, `configuration validation failed: ${problem}`);
    }
    if (!dryRun) this.#acquire(config, true);
    return { mode: "reboot", details: "" };
  }

  #apply({ text, mode: asked, dryRun, tryMs = 60_000 }: Apply): { mode: Mode; details: string } {
    // Even a dry run or an invalid config makes a pending try permanent until the next boot.
    if (asked !== "try") this.#cancelRollback?.();
    const config = decodeConfig(text, this.minor);
    const unconfigured = this.minor >= 13 && !this.#active?.v1alpha1;
    if (!config.v1alpha1 && !unconfigured) {
      throw new StatusError(
        Status.invalidArgument,
        "the applied machine configuration doesn't contain v1alpha1 config",
      );
    }
    validateConfig(config, this);
    const obstacle = unconfigured || this.minor >= 14 ? undefined : whyReboot(this.#active, config);
    let mode = asked === "auto" ? (obstacle ? "reboot" : "no-reboot") : asked;
    if (mode === "reboot" && unconfigured) mode = "no-reboot";
    if (mode === "reboot" && this.minor >= 14) throw new StatusError(Status.unimplemented, "REBOOT is not supported");
    if (obstacle && (mode === "no-reboot" || mode === "try")) throw new StatusError(Status.invalidArgument, obstacle);
    if (dryRun) return { mode, details: `Dry run summary:\n${diff(this.config ?? "", text)}` };

    if (mode === "try") {
      const before = this.#active;
      this.#cancelRollback?.();
      this.#cancelRollback = this.#clock.after(tryMs, () => (before ? this.#setActive(before) : this.boot()));
    } else {
      this.#setPersistent(config);
      this.emit("saved");
    }
    if (mode === "try" || mode === "no-reboot") this.#setActive(config);
    if (mode === "no-reboot" && unconfigured) this.#leaveMaintenance(config);
    if (mode === "reboot") this.#power({ action: "reboot", force: false, dropped: false });
    return { mode, details: `Applied configuration in ${mode} mode` };
  }

  #setActive(config: MachineConfig): void {
    this.#active = config;
    this.#writeConfig("v1alpha1", config.text);
    this.reconcile();
  }

  #setPersistent({ text }: MachineConfig): void {
    this.stateConfig = text;
    this.#writeConfig("persistent", text);
  }

  #writeConfig(id: string, text: string): void {
    this.store.config.write(id, text, this.minor >= 12 ? `${JSON.stringify(text)}\n` : text);
  }

  /** Talos answers OK either way, but a reboot cannot interrupt every sequence. */
  requestPower(action: PowerRequest["action"], force = false): void {
    const awaitsConfig = this.stage === "maintenance" || (this.stage === "booting" && !this.#active);
    const busy = ["installing", "upgrading", "shutting down"].includes(this.stage);
    this.#power({ action, force, dropped: action === "reboot" && (busy || (awaitsConfig && this.minor <= 12)) });
  }

  #power(request: PowerRequest): void {
    this.powerRequests.push(request);
    if (request.dropped) return;
    this.setStage(request.action === "reboot" ? "rebooting" : "shutting down");
    this.emit("power", request);
  }

  /** Ends the watches on one kind or on all, by an ERRORED event or by a gRPC status. */
  breakWatches(kind?: Kind, how: "errored" | "status" = "errored"): void {
    this.emit("breakWatches", kind, how);
  }
}
