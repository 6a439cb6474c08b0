import { type Family, familyOf, type Ip } from "../../model/address.ts";
import { soonest } from "../../model/back-off.ts";
import type { Clock } from "../../model/ports.ts";
import type { GuestReport, ReportedAddress } from "../../model/report.ts";

const LONGEST_WAIT_MS = 2000;

/**
 * Talos lists an address a moment before its routes. Terraform looks for a gateway only when the list of addresses
 * changes, and would then wait for ever. So a new address is held back until its family has a default route.
 */
export class RouteWait {
  readonly #clock: Clock;
  readonly #onTimeout: () => void;
  /** When each address may be shown at the latest. Undefined before the first report. */
  #dueAt: Map<Ip, number> | undefined;
  #cancelTimer: (() => void) | undefined;

  constructor(clock: Clock, onTimeout: () => void, signal: AbortSignal) {
    this.#clock = clock;
    this.#onTimeout = onTimeout;
    signal.addEventListener("abort", () => this.#cancelTimer?.(), { once: true });
  }

  /** `report` itself, unless it has an address to hold back. `gateways`: the families with a static default route. */
  filter(report: GuestReport, gateways: readonly Family[]): GuestReport {
    const now = this.#clock.now();
    const earlier = this.#dueAt;
    const awaitsRoute = ({ family, origin }: ReportedAddress) =>
      (gateways.includes(family) || origin === "dhcp" || origin === "slaac") &&
      !report.routes.some(({ to }) => to.endsWith("/0") && familyOf(to) === family);
    // The host may know the first report's addresses from before a restart of the agent.
    const dueAt = new Map(
      report.addresses.map((address) => [
        address.ip,
        earlier && awaitsRoute(address) ? (earlier.get(address.ip) ?? now + LONGEST_WAIT_MS) : Number.NEGATIVE_INFINITY,
      ]),
    );
    this.#dueAt = dueAt;
    this.#cancelTimer?.();
    const next = soonest(...[...dueAt.values()].filter((time) => time > now));
    if (next === undefined) return report;
    this.#cancelTimer = this.#clock.after(Math.ceil(next - now), this.#onTimeout);
    const shown = (addresses: readonly ReportedAddress[]) =>
      addresses.filter(({ ip }) => (dueAt.get(ip) ?? now) <= now);
    return {
      ...report,
      addresses: shown(report.addresses),
      nics: report.nics.map((nic) => ({ ...nic, addresses: shown(nic.addresses) })),
    };
  }
}
