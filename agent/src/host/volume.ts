import { closeSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ERRNO, loadSystemCalls, systemError } from "./addon.ts";
import { type EphemeralVolume, openEphemeral } from "./ephemeral.ts";

/** Single operations on the ephemeral volume. Callers run one at a time. */
export interface Volume {
  /** True while a freeze by this agent, or by an earlier run of it, may be in force. */
  isMarkedFrozen(): boolean;
  flush(): Promise<void>;
  /** False if there is no volume. */
  freeze(): Promise<boolean>;
  /** Undoes the agent's own freeze, and nobody else's. False if there was none. */
  thaw(): Promise<boolean>;
  thawNow(): boolean;
  /** Discards the free blocks in a range. Undefined if there is no volume. */
  trim(start: number, length: number, minimum: number): Promise<{ bytes: number; reachedEnd: boolean } | undefined>;
}

export function ephemeralVolume(root: string, system = loadSystemCalls, open = openEphemeral): Volume {
  // The kernel keeps a file system frozen after the process that froze it has died. This file tells the next run.
  const marker = join(root, "run/talos-guest-agent/frozen");

  async function using<T>(action: (volume: EphemeralVolume) => Promise<T> | T): Promise<T | undefined> {
    const volume = open(root);
    if (volume === undefined) return undefined;
    try {
      return await action(volume);
    } finally {
      closeSync(volume.fd);
    }
  }

  /** EINVAL means that it was not frozen. */
  function finishThaw(result: number = ERRNO.invalid): boolean {
    if (result < 0 && result !== ERRNO.invalid) throw systemError("thaw /var", result);
    rmSync(marker, { force: true });
    return result === 0;
  }

  return {
    isMarkedFrozen: () => existsSync(marker),

    async flush() {
      const result = (await using(({ fd }) => system().flush(fd))) ?? 0;
      if (result < 0) throw systemError("flush /var", result);
    },

    async freeze() {
      const result = await using(({ fd }) => {
        const calls = system();
        mkdirSync(dirname(marker), { recursive: true });
        writeFileSync(marker, "");
        return calls.freeze(fd);
      });
      if (result === undefined || result === 0) return result === 0;
      rmSync(marker, { force: true });
      throw systemError(result === ERRNO.busy ? "freeze /var, which another program froze" : "freeze /var", result);
    },

    async thaw() {
      return existsSync(marker) && finishThaw(await using(({ fd }) => system().thaw(fd)));
    },

    thawNow() {
      if (!existsSync(marker)) return false;
      const volume = open(root);
      try {
        return finishThaw(volume && system().thawNow(volume.fd));
      } finally {
        if (volume !== undefined) closeSync(volume.fd);
      }
    },

    trim: (start, length, minimum) =>
      using(async ({ fd, sizeBytes }) => {
        const bytes = await system().trim(fd, start, length, minimum);
        // The file system may end before its partition does.
        if (bytes === ERRNO.invalid && start > 0) return { bytes: 0, reachedEnd: true };
        if (bytes < 0) throw systemError("trim /var", bytes);
        return { bytes, reachedEnd: start + length >= sizeBytes };
      }),
  };
}
