import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { baseConfig, settingsDocument } from "../../fakes/machined/configs.ts";
import { documentsOf, encodeDocuments, patchConfig } from "../../fakes/machined/patch.ts";
import { startVmwareHost } from "../../fakes/vmware/host.ts";
import { startRig } from "../../rigs/agent.ts";
import { eject, insert } from "../../rigs/drives.ts";
import { InProcessAgent } from "../../rigs/in-process-agent.ts";
import { caughtUp } from "../../rigs/node-with-disc.ts";
import { partsOf } from "../../rigs/planning.ts";
import { ADDRESS, KINDS, NICS } from "./networks.ts";

// One node's life, judged by the stand-in's kernel, the status and the count of writes. `make e2e` runs each life on the
// shipped binary. `make test` runs the service in the test's own process, unless the life needs VMware's backdoor, a real
// kernel or a limit on the process.

const ON_BINARY = Boolean(process.env.LIVES_ON_BINARY);
const TIMEOUT_MS = Number(process.env.LIFE_TIMEOUT_MS ?? 60_000);
/** The stray addresses that `caughtUp` adds. */
const WITNESS = /^10\.96\.255\.\d+\/32$/;
/** The META key of the agent's record. */
export const RECORD = 0x0e;

/** The tests of a file mostly wait, so they run side by side. `define` gets a function like node:test's `test`. */
export function lives(subject, define) {
  describe(subject, { concurrency: ON_BINARY ? 4 : 8 }, () => define(test));
}

/** The agent's settings document, from lines such as `MODE=release`. */
export function settings(...lines) {
  return settingsDocument(...lines.map((line) => `GUEST_AGENT_${line}`));
}

/** A config document other than v1alpha1. */
export function document(kind, fields) {
  return encodeDocuments([{ apiVersion: "v1alpha1", kind, ...fields }]);
}

/** A patch that adds to `machine.network.interfaces`. */
export function interfaces(...entries) {
  return encodeDocuments([{ machine: { network: { interfaces: entries } } }]);
}

/** What is in force on a node, one line for each item. */
function inForce(node) {
  const { links, addresses, routes } = node.network;
  const own = addresses.filter(({ scope, address }) => scope === "global" && !WITNESS.test(address));
  const { dnsServers } = node.store.resolver.get("resolvers")?.spec ?? { dnsServers: [] };
  return [
    ...own.map(({ link, address }) => `${address} on ${link}`),
    ...routes.filter(({ via }) => via).map(({ link, via }) => `gateway ${via} on ${link}`),
    ...links.filter(({ master }) => master).map(({ name, master }) => `${name} in ${master}`),
    ...dnsServers.filter((ip) => !["1.1.1.1", "8.8.8.8"].includes(ip)).map((ip) => `name server ${ip}`),
    ...(node.hostname && !node.hostname.startsWith("talos-") ? [`name ${node.hostname}`] : []),
  ];
}

class Life {
  /** What went out of force other than by the user's own apply or by a reboot. */
  taken = [];
  /** All that has been in force at any moment. */
  everInForce = new Set();
  /** The ESXi stand-in, while the machine is on one. */
  host = undefined;
  #agents = [];
  #earlierLog = "";
  #byUser = false;

  constructor(rig, kind, agentOptions) {
    Object.assign(this, {
      rig,
      kind,
      agentOptions,
      node: rig.node,
      root: rig.root,
      userConfig: rig.node.options.config,
    });
    const { node } = rig;
    for (const method of ["boot", "applyAsUser", "setNics"]) {
      const original = node[method].bind(node);
      node[method] = (...args) => this.#asUser(() => original(...args));
    }
    let before = inForce(node);
    node.on("network", () => {
      const after = inForce(node);
      if (!this.#byUser) this.taken.push(...before.filter((item) => !after.includes(item)));
      for (const item of after) this.everInForce.add(item);
      before = after;
    });
  }

  #asUser(action) {
    const was = this.#byUser;
    this.#byUser = true;
    try {
      return action();
    } finally {
      this.#byUser = was;
    }
  }

  get agent() {
    return this.#agents.at(-1);
  }

  /** Of every run of the agent. */
  get log() {
    return this.#earlierLog + this.#agents.map(({ log }) => log).join("");
  }

  /** Gives this machine the disk and the past of `other`, which is off. */
  continueFrom(other) {
    const { node } = this;
    node.stateConfig = other.node.stateConfig;
    for (const [key, value] of other.node.meta) node.meta.set(key, value);
    for (const list of ["calls", "applies", "metaWrites"]) node[list].push(...other.node[list]);
    node.kubeletRestarts = other.node.kubeletRestarts;
    this.everInForce = new Set(other.everInForce);
    this.#earlierLog = other.log;
  }

  get status() {
    return this.agent.status();
  }

  get inForce() {
    return inForce(this.node);
  }

  get writes() {
    return this.node.agentWrites.length;
  }

  meta(key) {
    return this.node.meta.get(key);
  }

  metaWrites(key) {
    return this.node.metaWrites.filter((write) => write.key === key).length;
  }

  /** The attempts to write or delete any key. */
  get metaCalls() {
    return this.node.calls.filter(({ method }) => method.startsWith("Meta")).length;
  }

  /** The running config, taken apart. */
  get config() {
    return partsOf(this.node.config);
  }

  startAgent() {
    const wrapper = this.host?.wrapper ?? this.agentOptions.wrapper;
    const { env, network } = this.agentOptions;
    const needsBinary = ON_BINARY || wrapper || network;
    const { rig } = this;
    this.#agents.push(
      needsBinary ? rig.startAgent({ env, network, wrapper }) : rig.track(new InProcessAgent(rig.root, env)),
    );
  }

  until(what, probe) {
    return this.agent.waitFor(`${what}, with ${JSON.stringify(this.inForce)} in force`, probe, TIMEOUT_MS);
  }

  untilState(state) {
    return this.until(`the state ${state}`, () => this.status?.state === state && this.status);
  }

  untilInForce(...items) {
    return this.until(items.join(", "), () => items.every((item) => this.inForce.includes(item)));
  }

  /** Resolves once the agent has reacted to all that has happened. */
  async catchUp() {
    await this.until("a status", () => this.status?.channels.talos.state === "connected");
    await caughtUp(this.rig, this.agent);
  }

  /** Resolves once the agent has also stopped waiting. */
  async settle() {
    const deadline = performance.now() + TIMEOUT_MS;
    let logged: number;
    do {
      assert.ok(performance.now() < deadline, this.#explain("the agent keeps going back to waiting"));
      await this.until("the end of the wait", () => this.status && this.status.state !== "waiting");
      logged = this.agent.log.length;
      await this.catchUp();
    } while (this.status.state === "waiting" || this.agent.log.includes("info waiting: ", logged));
  }

  untilReleased() {
    return this.until("the release", () => /released/.test(this.status.cause));
  }

  /** Patches in `MODE=release`. */
  async release() {
    await this.patch(settings("MODE=release"));
    await this.untilReleased();
  }

  async join() {
    await this.settle();
    this.node.finishBoot();
    await this.settle();
  }

  /** The clean way down. It ends once the agent has written to META after the CRI's stop, or after `flushMs`. */
  async goDown(stage = "shutting down", flushMs = TIMEOUT_MS / 2) {
    let isDown = false;
    let writesBefore = Number.POSITIVE_INFINITY;
    this.node.once("podsStopping", () => {
      writesBefore = this.node.metaWrites.length;
    });
    void this.node.goDown(stage, { flushMs }).then(() => {
      isDown = true;
    });
    await this.until("the end of the way down", () => isDown || this.node.metaWrites.length > writesBefore);
    await this.catchUp();
    await this.agent.stop();
  }

  /** As `talosctl reset`, which wipes STATE and keeps META. The machine is then off. */
  reset() {
    return this.rig.goDown("resetting", { flushMs: 300 });
  }

  /** Boots again, up to the moment before the kubelet starts. Without `goDown` first, the power was lost. */
  async boot(changes) {
    await this.rig.reboot(changes);
    this.host?.forget();
    this.startAgent();
  }

  async reboot(changes) {
    await this.boot(changes);
    await this.join();
  }

  async restartAgent() {
    await this.agent.stop();
    this.startAgent();
    await this.settle();
  }

  insert(files, device) {
    insert(this.root, files, device);
  }

  eject() {
    eject(this.root);
  }

  /** As `talosctl apply-config`. */
  async apply(text) {
    this.node.applyAsUser(text);
    await this.catchUp();
    await this.settle();
  }

  /** As `talosctl patch machineconfig`. */
  patch(patch) {
    return this.apply(patchConfig(this.node.config, patch));
  }

  /** As `talosctl edit machineconfig`. `change` gets the v1alpha1 document and the list of all of them. */
  edit(change) {
    const documents = documentsOf(this.node.config);
    change(
      documents.find(({ machine }) => machine),
      documents,
    );
    return this.apply(encodeDocuments(documents));
  }

  /** Edits the agent's own entry that holds the metadata's address. */
  editOurEntry(change) {
    const isOurs = ({ addresses }) => addresses?.includes(ADDRESS);
    return this.edit(({ machine }) => change(machine.network.interfaces.find(isOurs)));
  }

  /** The user's own config with a patch, as a tool that owns the config would send it. */
  whole(patch) {
    return patchConfig(this.userConfig, patch);
  }

  #explain(problem) {
    return `${problem}\nin force: ${JSON.stringify(this.inForce)}\nstatus: ${JSON.stringify(this.status)}\n${this.log}`;
  }

  /** Exactly these items are in force. */
  assertInForce(items) {
    assert.deepEqual(this.inForce.toSorted(), items.toSorted(), this.#explain(`expected ${JSON.stringify(items)}`));
  }

  /** The metadata's network and name are in force with `added` beside them, and the agent never took anything away. */
  assertUnharmed(...added) {
    this.assertInForce([...this.kind.items, ...added]);
    assert.deepEqual(this.taken, [], this.#explain(`the agent took away ${this.taken}`));
    assert.doesNotMatch(this.log, /removing /);
  }

  /** These items are in force, perhaps among others, and the agent never took anything away. */
  assertKept(items) {
    const lost = [...this.taken, ...items.filter((item) => !this.inForce.includes(item))];
    assert.deepEqual(lost, [], this.#explain(`the node lost ${lost}`));
  }

  /** The kubelet has this name and these node IPs, and no change of either has restarted it. */
  assertMember(name, ...nodeIps) {
    const { nodeName, kubeletRestarts } = this.node;
    const found = { name: nodeName, nodeIps: this.node.nodeIps, kubeletRestarts };
    assert.deepEqual(
      found,
      { name, nodeIps, kubeletRestarts: 0 },
      this.#explain(`the node is ${JSON.stringify(found)}`),
    );
  }

  /** Nothing that matches has been in force, in a config that the agent wrote, or in META. */
  assertNeverTook(pattern) {
    const inMeta = this.node.metaWrites.map(({ value }) => value ?? "");
    for (const [where, texts] of [
      ["in force", [...this.everInForce]],
      ["in the config", this.node.agentWrites],
      ["in META", inMeta],
    ]) {
      assert.ok(!texts.some((text) => pattern.test(text)), this.#explain(`${pattern} has been ${where}`));
    }
  }

  assertWarning(pattern) {
    assert.match(this.status.warnings.join("\n"), pattern, this.#explain(`no warning matches ${pattern}`));
  }

  assertState(state, cause = /./) {
    assert.equal(this.status.state, state, this.#explain(`the state is not ${state}`));
    assert.match(this.status.cause, cause);
  }

  assertWrites(count) {
    assert.equal(this.writes, count, this.#explain(`${this.writes} config writes, and not ${count}`));
  }

  /** The log has a line `removing ITEM: REASON`. */
  assertLoggedRemoval(item, reason) {
    const lines = this.log.split("\n").filter((line) => line.includes("removing ") && line.includes(item));
    assert.ok(
      lines.some((line) => reason.test(line.slice(line.indexOf(": ", line.indexOf(item))))),
      this.#explain(`the log does not say that ${item} goes for the reason ${reason}`),
    );
  }
}

/**
 * A node at its first boot, with no agent yet. It has the disc of `kind` unless `disc` is given, and a config with
 * `documents` unless `config` is given. With `onVmware` it is a guest of the ESXi stand-in. `linux`
 * gives it a real kernel: a private `network`, and the stand-in's `newKernel` for that. The other options are the stand-in's.
 */
export async function newNode(t, given = {}) {
  const { kind = KINDS.nic, disc = kind.disc, documents, env, wrapper, onVmware, linux, ...options } = given;
  const generated = baseConfig({ version: options.version, network: kind.userNetwork, documents });
  const config = kind.serviceSubnet
    ? generated.replace(/( +- )10\.96\..*\n/, `$&$1${kind.serviceSubnet}\n`)
    : generated;
  const rig = await startRig({ nics: kind.nics ?? NICS, config, ...options }, t, linux?.newKernel);
  const life = new Life(rig, kind, { env, wrapper, network: linux?.network });
  if (onVmware) life.host = await startVmwareHost({}, t);
  if (disc) life.insert(disc);
  return life;
}

/** Takes a new node through its first boot, until the kubelet runs with the metadata's network and name. */
export async function firstBoot(life) {
  life.startAgent();
  await life.untilInForce(...life.kind.items);
  await life.join();
  life.taken = [];
  return life;
}

export async function joinedNode(t, options) {
  return firstBoot(await newNode(t, options));
}

const firstLives = new Map();

/**
 * A `joinedNode` that has lost power, for a test that goes on with `boot` or `reboot`. A start of the agent is most of
 * what a test costs, so tests with the same options share one first boot.
 */
export async function installedNode(t, options = {}) {
  const key = JSON.stringify({ kind: KINDS.nic, ...options });
  const liveOnce = async () => {
    const first = await joinedNode(t, options);
    await first.agent.kill();
    return first;
  };
  if (!firstLives.has(key)) firstLives.set(key, liveOnce());
  const [first, life] = await Promise.all([firstLives.get(key), newNode(t, options)]);
  life.continueFrom(first);
  return life;
}
