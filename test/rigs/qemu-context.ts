import { setMaxListeners } from "node:events";
import { createDispatch } from "../../agent/src/channels/qemu/dispatch.ts";
import { DEFAULT_SETTINGS } from "../../agent/src/model/settings.ts";
import { Cell } from "../../agent/src/runtime/cell.ts";
import { VirtualClock } from "../fakes/virtual-clock.ts";

/** The real commands on a virtual clock, on a node where Talos is silent and each freeze waits in `freezes`. */
export function stalledNode() {
  const clock = new VirtualClock();
  const freezes: ((count: number) => void)[] = [];
  const calls: string[] = [];
  const context = {
    clock,
    view: new Cell({ settings: DEFAULT_SETTINGS, provisioning: "running" }),
    log: { info() {}, warn() {}, error() {} },
    node: {
      shutdown() {
        calls.push("shutdown");
        return new Promise(() => {});
      },
    },
    storage: { freeze: () => new Promise((resolve) => freezes.push(resolve)), thaw: async () => 0 },
  };
  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  return { clock, freezes, calls, view: context.view, dispatch: createDispatch(context, signal) };
}
