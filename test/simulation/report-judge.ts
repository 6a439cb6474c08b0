import { ipOf } from "../../agent/src/model/address.ts";
import type { FakeNode } from "../fakes/machined/node.ts";
import type { Findings } from "./findings.ts";
import type { Scenario } from "./scenario.ts";

/** The node's own addresses: the metadata's and the leases. */
export function ownAddresses(node: FakeNode, { addresses }: Scenario): string[] {
  return node
    .addresses()
    .filter((address) => addresses.includes(address) || address.startsWith("100.64."))
    .map(ipOf);
}

/** Holds what one life of the agent tells the hypervisor to what the node has. */
export class ReportJudge {
  readonly #findings: Findings;
  readonly #scenario: Scenario;
  readonly #node: FakeNode;
  /** What the next report must have, unless the node has been without it: a report may lag. */
  #expected: string[] = [];
  readonly #lost = new Set<string>();

  constructor(findings: Findings, scenario: Scenario, node: FakeNode, signal: AbortSignal) {
    this.#findings = findings;
    this.#scenario = scenario;
    this.#node = node;
    this.atRest();
    const stop = node.store.address.listen(({ type, resource }) => {
      if (type === "destroyed") this.#lost.add(resource.id.split("/")[1] ?? "");
    });
    signal.addEventListener("abort", stop);
  }

  checkList(list: string[]): void {
    for (const ip of list) this.#checkOwn(ip);
    const dropped = this.#expected.find((ip) => !list.includes(ip) && !this.#lost.has(ip));
    if (dropped) this.#findings.violate("no address dropped", `[${list}] lacks ${dropped}`);
    this.#expected = list;
  }

  checkPrimary(ip: string): void {
    if (ip === "") this.checkList([]);
    else this.#checkOwn(ip);
  }

  /** Every event has arrived, so no earlier loss can explain a later report. */
  atRest(): void {
    // A bond has its address before Talos lists any link.
    this.#expected = this.#node.store.link.list().length > 0 ? ownAddresses(this.#node, this.#scenario) : [];
    this.#lost.clear();
  }

  #checkOwn(ip: string): void {
    if (ip.startsWith("100.64.") || this.#scenario.addresses.map(ipOf).includes(ip)) return;
    this.#findings.violate("no VIP reported", `${ip} is not the node's own`);
  }
}
