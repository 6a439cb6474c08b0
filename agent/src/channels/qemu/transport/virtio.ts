import { closeSync, constants, fstatSync, openSync } from "node:fs";
import { join } from "node:path";
import { loadSystemCalls, systemError } from "../../../host/addon.ts";
import { type DeviceWatcher, watchDevices } from "../../../host/device-watcher.ts";
import { listFolder, readAttribute } from "../../../host/kernel-files.ts";
import { type BackOff, backOffMs } from "../../../model/back-off.ts";
import { OFFICIAL_SERVICES } from "../../../model/channel.ts";
import { AgentError, describeError, errorCode } from "../../../model/error.ts";
import { notice } from "../../../model/notices.ts";
import type { QemuContext } from "../commands/command.ts";
import type { Dispatch } from "../dispatch.ts";
import { Port } from "./port.ts";

const PORT_NAME = "org.qemu.guest_agent.0";
const PORT_CLASS = "sys/class/virtio-ports";
/** A port gets its name a moment after its device node, and sysfs sends no event for that. */
const RESCAN: BackOff = { firstMs: 20, longestMs: 60_000 };
/** The longest delay when no event will come: the port is held or failing, or /dev cannot be watched. */
const RETRY_MS = 5000;
/**
 * How long after the start the port stays closed while there is no NIC to report. Hosts wait patiently for an agent
 * that is not running yet, while an error from one that is can end Terraform's wait, and costs KubeVirt 10 s.
 */
const FIRST_OPEN_MS = { talosAway: 2000, noNics: 20_000 } as const;

/** Finds the guest agent's virtio-serial port, whenever it appears, and serves it until `signal` aborts. */
export function serveVirtioPort(context: QemuContext, dispatch: Dispatch, signal: AbortSignal): Promise<void> {
  const { root, view, clock } = context;
  let open: { readonly fd: number; readonly port: Port } | undefined;
  let watcher: DeviceWatcher | undefined;
  let rescans = 0;
  let cancelTimer = () => {};
  let officialAgentRuns = view.current.officialAgents.qemu;
  const startedAt = clock.now();
  let delayingOpen = false;
  const onSigio = () => open?.port.service();

  function checkAfter(ms: number): void {
    cancelTimer();
    cancelTimer = clock.after(ms, check);
  }

  function backOff(longestMs: number): void {
    checkAfter(backOffMs(rescans++, { ...RESCAN, longestMs }));
  }

  function warn(state: "yielded" | "reconnecting", detail: string): void {
    context.setStatus({ state, detail }, [
      notice("channel-fault", `the QEMU guest agent port is not served: ${detail}`),
    ]);
  }

  function check(): void {
    cancelTimer();
    if (signal.aborted || open !== undefined) return;
    if (officialAgentRuns) warn("yielded", `Talos runs ${OFFICIAL_SERVICES.qemu}`);
    else scan();
  }

  function scan(): void {
    if (!watcher?.active) watcher = watchDevices(root, (name) => name.startsWith("vport"), onDeviceChange, signal);
    const ports = listFolder(root, PORT_CLASS);
    const name = ports.find((port) => readAttribute(root, PORT_CLASS, port, "name") === PORT_NAME);
    const delayMs = name === undefined ? 0 : firstOpenAt() - clock.now();
    delayingOpen = delayMs > 0;
    if (delayingOpen) {
      checkAfter(delayMs);
      return;
    }
    if (name === undefined) context.setStatus({ state: "absent" });
    else if (attach(`/dev/${name}`)) return;

    const longest = name === undefined && watcher.active ? RESCAN.longestMs : RETRY_MS;
    if (ports.length === 0) checkAfter(longest);
    else backOff(longest);
  }

  function firstOpenAt(): number {
    const { report } = view.current;
    if (report === undefined) return startedAt + FIRST_OPEN_MS.talosAway;
    return report.nics.length === 0 ? startedAt + FIRST_OPEN_MS.noNics : startedAt;
  }

  function attach(device: string): boolean {
    let fd: number | undefined;
    try {
      const system = loadSystemCalls();
      fd = openSync(join(root, device), constants.O_RDWR | constants.O_NONBLOCK | constants.O_NOCTTY);
      if (!fstatSync(fd).isCharacterDevice()) throw new AgentError("io", "not a character device");
      // The handler is never removed: without it, a signal that is pending after a close would kill the process.
      if (!process.listeners("SIGIO").includes(onSigio)) process.on("SIGIO", onSigio);
      const result = system.requestSigio(fd);
      if (result < 0) throw systemError("ask for SIGIO", result);
      open = { fd, port: new Port({ fd, system, dispatch, clock, onLost }) };
    } catch (error) {
      if (fd !== undefined) closeSync(fd);
      if (errorCode(error) === "EBUSY") warn("yielded", `another program holds ${device}`);
      else warn("reconnecting", `${device}: ${describeError(error)}`);
      return false;
    }
    context.setStatus({ state: "connected", detail: device });
    open.port.service();
    return true;
  }

  function detach(): void {
    if (open === undefined) return;
    open.port.stop();
    closeSync(open.fd);
    open = undefined;
  }

  function onLost(error: AgentError): void {
    detach();
    context.setStatus({ state: "reconnecting", detail: error.message });
    // The delay keeps growing, so that a port that opens and then fails cannot make this spin.
    backOff(RETRY_MS);
  }

  function onDeviceChange(): void {
    rescans = 0;
    open?.port.service();
    check();
  }

  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    view.subscribe(({ officialAgents }) => {
      if (officialAgents.qemu !== officialAgentRuns) {
        officialAgentRuns = officialAgents.qemu;
        detach();
      } else if (!delayingOpen) return;
      delayingOpen = false;
      check();
    }, signal);
    signal.addEventListener("abort", () => {
      cancelTimer();
      detach();
      resolve();
    });
    check();
  });
}
