import { getRawAsset, isSea } from "node:sea";
import { loadSystemCalls, type SystemCalls } from "./addon.ts";

// Left alone, V8 lets some 64 MB of buffers and long strings pile up, and the C library keeps what V8 frees. An idle
// agent would hold both for good.

const LARGE_BYTES = 512 * 1024;
/** A full collection takes some 10 ms. A message below this size is mostly still young, and a minor one frees it. */
const FULL_BYTES = 3 * 1024 * 1024;
/** By then a write has been reviewed, and the history has let go of the configs before it. */
const LATER_MS = 40_000;
/** By then the usual start has applied its network. */
const START_MS = 12_000;

let later: NodeJS.Timeout | undefined;

/** Call once, at the start. What only the start needs goes back to Linux. */
export function releaseStartMemory(): void {
  // The binary's source and code cache, which V8 has copied.
  const assets = isSea() ? ["source", "cache"] : [];
  for (const name of assets) ifAddonLoads((calls) => calls.dropPages(Buffer.from(getRawAsset(name))));
  setTimeout(releaseThoroughly, START_MS).unref();
}

/** Call with the size of a message that has been dealt with. After a large one, unused memory goes back to Linux. */
export function releaseMemoryAfter(bytes: number): void {
  if (bytes < LARGE_BYTES) return;
  // The first turn of the event loop acts on the message. The hypervisor is served before the second.
  setImmediate(() => setImmediate(release, bytes < FULL_BYTES ? "minor" : "major"));
  clearTimeout(later);
  later = setTimeout(release, LATER_MS, "major").unref();
}

function release(type: "minor" | "major"): void {
  // The binary is built with --expose-gc.
  if (type === "major") globalThis.gc?.();
  else void globalThis.gc?.({ type });
  ifAddonLoads((calls) => calls.trimHeap());
}

/** This collection takes longer than a major one, and also empties V8's caches and compacts its heap. */
function releaseThoroughly(): void {
  globalThis.gc?.({ type: "major", execution: "sync", flavor: "last-resort" });
  ifAddonLoads((calls) => calls.trimHeap());
}

function ifAddonLoads(use: (calls: SystemCalls) => void): void {
  try {
    use(loadSystemCalls());
  } catch {
    // Without the addon the agent only uses more memory. Whoever needs it for more reports that.
  }
}
