import { VALUES } from "./user-config.ts";
import type { World } from "./world.ts";

const INVARIANT = "metal stays steady";
/** These edits change neither the name nor the IPv4 addresses. */
const HARMLESS = [VALUES.mtu, VALUES.ipv6, VALUES.nameserver];

/** On `metal`, a config that lacks only the agent's entries must neither rename the node nor restart its kubelet. */
export class KubeletJudge {
  readonly #world: World;
  /** How the node was in its last calm spell, unless something has since given it cause to change. */
  #steady: { causes: string; name?: string; ip?: string } | undefined;
  #config: string | undefined;

  constructor(world: World) {
    this.#world = world;
  }

  atRest(): void {
    const { node, reasons, removals, boot, scenario, isHandedOver } = this.#world;
    const isHeld = node.platform === "metal" && reasons.isActive && reasons.isEstablished && !isHandedOver;
    this.excuse();
    if (!isHeld || !boot?.hasJoined) return;
    const items = [...removals.held.values()].filter((item) => !reasons.for(item));
    const name = items.find(({ kind, value }) => kind === "name" && value === node.nodeName)?.value;
    const isAgents = items.some(({ kind, value }) => kind !== "pin" && value.startsWith(`${node.nodeIp}/`));
    // META cannot hold a pin, so a config without it lets Talos choose again, until the agent may write it.
    const mayPin =
      /validSubnets/.test(`${node.config}${node.stateConfig}`) ||
      (scenario.setting?.startsWith("PIN_NODE_IP") && reasons.config.mode === "apply");
    this.#steady = { causes: this.#causes(), name, ip: isAgents && !mayPin ? node.nodeIp : undefined };
  }

  /** The machine itself has changed. */
  excuse(): void {
    this.#steady = undefined;
  }

  /** Call after each pass over the kernel. */
  observe(): void {
    this.#config = this.#world.node.config;
    if (this.#steady && this.#steady.causes !== this.#causes()) this.excuse();
  }

  restarted(cause: string): void {
    const { node, agentsCall } = this.#world;
    // A late NIC or kube-vip can bring a lower address.
    if (agentsCall === undefined && node.config === this.#config) this.excuse();
    else this.#check(`${agentsCall ? `the agent's ${agentsCall}` : "a config"} restarted the kubelet: ${cause}`);
  }

  started(): void {
    const { node, machine, scenario } = this.#world;
    const hasOtherChoices = node.tables.nics.length < machine.nics.length || node.nodeIp === scenario.kubeVip;
    if (this.#steady && hasOtherChoices) this.#steady.ip = undefined;
    this.#check(`the kubelet started as ${node.nodeName} at ${node.nodeIp}`);
  }

  #check(what: string): void {
    const { node, findings } = this.#world;
    if (this.#steady?.causes !== this.#causes()) return;
    const { name = node.nodeName, ip = node.nodeIp } = this.#steady;
    if (name !== node.nodeName || ip !== node.nodeIp) findings.violate(INVARIANT, what);
  }

  #causes(): string {
    const { reasons, machine } = this.#world;
    const { values, mode } = reasons.config;
    const edition = reasons.accepted && machine.editions.indexOf(reasons.accepted);
    const takenOver = machine.edition.items.map((item) => reasons.takeover(item));
    // A copied config may bring entries for another machine or an older network.
    const copy = [...this.#world.sentCopies].indexOf(reasons.config.text);
    return `${copy} ${values.filter((value) => !HARMLESS.includes(value))} ${mode} ${edition} ${takenOver}`;
  }
}
