import assert from "node:assert/strict";
import { closeSync, writeSync } from "node:fs";
import { loadSystemCalls } from "../../agent/src/host/addon.ts";
import { inNewNetwork, OWN_NETWORK } from "./new-network.ts";

// Import this first in a file whose agents connect to 127.0.0.1, as they do for a seed or for the maintenance listener.
// The file then starts again in a network namespace with no other link, which its agents and other children share.

/** RTM_NEWLINK, as a request that sets IFF_UP on link 1. It spares `make test` the need for iproute2. */
const LOOPBACK_UP = new Uint32Array([32, 0x0001_0010, 0, 0, 0, 1, 1, 1]);

if (process.env[OWN_NETWORK] === "new") {
  const socket = loadSystemCalls().openNetlink();
  assert.equal(writeSync(socket, LOOPBACK_UP), LOOPBACK_UP.byteLength);
  closeSync(socket);
  process.env[OWN_NETWORK] = "up";
} else if (process.env[OWN_NETWORK] === undefined && inNewNetwork().length > 0) {
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  process.execve("/usr/bin/env", ["env", ...inNewNetwork(), "env", `${OWN_NETWORK}=new`, ...again]);
}
