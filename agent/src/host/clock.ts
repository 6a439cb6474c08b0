import type { Clock } from "../model/ports.ts";

export const systemClock: Clock = {
  // The kernel's monotonic clock, so a time kept under /run still means the same after a restart.
  now: () => Number(process.hrtime.bigint() / 1000n) / 1000,
  after(ms, action) {
    const timer = setTimeout(action, ms);
    return () => clearTimeout(timer);
  },
};
