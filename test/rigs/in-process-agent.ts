import { createLogger } from "../../agent/src/cli/logger.ts";
import { type Service, startService } from "../../agent/src/cli/service.ts";
import { AgentError } from "../../agent/src/model/error.ts";
import type { KernelNetwork } from "../../agent/src/model/kernel-network.ts";
import { AgentRun, type Root } from "./agent.ts";

/** What the binary finds in its empty network namespace. This process may be in the machine's own. */
const NO_LINKS: KernelNetwork = {
  add: ({ base }) => Promise.reject(new AgentError("unavailable", `the kernel has no link ${base.name}`)),
  remove: async () => {},
};

/**
 * The service in the test's own process, on the same socket and files as the binary. It saves the start of Node, which
 * is most of what a short life costs.
 */
export class InProcessAgent extends AgentRun {
  readonly #life = new AbortController();
  readonly #service: Service;

  constructor(root: Root, environment: Record<string, string> = {}) {
    super(root);
    let service: Service | undefined;
    const log = createLogger(
      () => service?.view.current.settings.logLevel ?? "info",
      (line) => {
        this.log += line;
      },
    );
    service = startService({ root: root.path, environment, kernel: NO_LINKS, log }, this.#life.signal);
    this.#service = service;
  }

  async stop(): Promise<number> {
    if (this.running) this.#service.announceStop();
    await this.kill();
    return 0;
  }

  async kill(): Promise<string> {
    this.running = false;
    this.#life.abort();
    await this.#service.ended;
    return "SIGKILL";
  }
}
