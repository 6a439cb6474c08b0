import { ipOf } from "../../agent/src/model/address.ts";
import type { GuestReport } from "../../agent/src/model/report.ts";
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

/** Holds the reports of one life of the agent to what the node has. */
export class ReportJudge {
  readonly #findings: Findings;
  readonly #scenario: Scenario;
  /** What the next report must have, unless the node has been without it: a report may lag. */
  #expected: string[];
  readonly #lost = new Set<string>();

  constructor(findings: Findings, scenario: Scenario, node: FakeNode, signal: AbortSignal) {
    this.#findings = findings;
    this.#scenario = scenario;
    this.#expected = ownAddresses(node, scenario);
    const stop = node.store.address.listen(({ type, resource }) => {
      if (type === "destroyed") this.#lost.add(resource.id.split("/")[1] ?? "");
    });
    signal.addEventListener("abort", stop);
  }

  check(report: GuestReport | undefined, isFirst: boolean): void {
    if (report === undefined && isFirst) return;
    const lists = [report?.addresses ?? [], report?.nics.flatMap((nic) => nic.addresses) ?? []];
    for (const list of lists.map((addresses) => addresses.map(({ ip }) => ip))) {
      const own = this.#scenario.addresses.map(ipOf);
      const alien = list.find((ip) => !own.includes(ip) && !ip.startsWith("100.64."));
      if (alien) this.#findings.violate("no VIP reported", `${alien} is not the node's own`);
      const dropped = this.#expected.find((ip) => !list.includes(ip) && !this.#lost.has(ip));
      if (dropped) this.#findings.violate("no address dropped", `[${list}] lacks ${dropped}`);
    }
    this.#expected = report?.addresses.map(({ ip }) => ip) ?? [];
  }

  /** Every event has arrived, so no earlier loss can explain a later report. */
  atRest(): void {
    this.#lost.clear();
  }
}
