import type { Clock } from "../../../agent/src/model/ports.ts";
import { type Connection, RpcError, type Transport } from "../../../agent/src/talos/transport.ts";
import { FakeApi } from "./api.ts";
import type { Caller, FakeNode } from "./node.ts";
import { Status } from "./status.ts";

export interface InProcessMachined {
  api: FakeApi;
  /** For `openTalos`. */
  transport: Transport;
  /** While false, as between `stop` and `start` of the server, every call is `unavailable`. */
  setReachable(reachable: boolean): void;
}

/**
 * Serves `node` to the real client with no socket, so that `clock` alone sets the pace. Each message takes
 * `latencyMs()`. A call keeps its order, and calls overtake one another, as on a real connection.
 */
export function serveInProcess(node: FakeNode, clock: Clock, latencyMs: () => number = () => 0): InProcessMachined {
  const api = new FakeApi(node);
  let reachable = true;
  node.announceMaintenance(":50000");

  const connect = (caller: Caller): Connection => ({
    call(path, request, listener) {
      const queue: (() => void)[] = [];
      let open = true;
      let cancel = (): void => {};
      const deliver = (action: () => void): void => {
        queue.push(action);
        clock.after(latencyMs(), () => open && queue.shift()?.());
      };
      // A request that has left arrives, even if its sender is gone by then.
      clock.after(latencyMs(), () => {
        if (!reachable) return deliver(() => listener.end(new RpcError(Status.unavailable)));
        cancel = api.handle({
          caller,
          path,
          request,
          roles: ["os:admin"],
          send: (message) => deliver(() => listener.message(message)),
          end: (error) => deliver(() => listener.end(error && new RpcError(error.code, error.message))),
        });
        if (!open) cancel();
      });
      return () => {
        open = false;
        cancel();
      };
    },
    close() {},
  });

  return {
    api,
    transport: { socket: () => connect("socket"), maintenance: () => connect("maintenance") },
    setReachable(value) {
      reachable = value;
      if (!value) api.dropConnections();
    },
  };
}
