import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { OUT } from "../../build/project.ts";
import { waitFor } from "../rigs/agent.ts";

export const REGISTRY = "127.0.0.1:5000";

/**
 * Debian's docker-registry, in a network namespace that has only a loopback. Its clients run there too, so none of
 * them can ask a transparency log or any other service: what passes, passes offline.
 */
export async function startRegistry(folder: string) {
  const config = join(folder, "registry.json");
  const storage = { filesystem: { rootdirectory: join(folder, "registry") } };
  const log = { accesslog: { disabled: true } };
  writeFileSync(config, JSON.stringify({ version: "0.1", log, storage, http: { addr: REGISTRY } }));
  const serve = [join(OUT, "peers/docker-registry/usr/bin/docker-registry"), "serve", config];
  const script = 'ip link set lo up && exec "$@" 2>"$0"';
  const logFile = join(folder, "registry.log");
  const server = spawn("unshare", ["--net", "sh", "-c", script, logFile, ...serve], { stdio: [0, 2, 2] });
  const exited = once(server, "exit");
  await waitFor("the registry to listen", () => {
    const text = existsSync(logFile) ? readFileSync(logFile, "utf8") : "";
    if (server.exitCode !== null) throw new Error(`the registry did not start (test/peers/extension.sh): ${text}`);
    return text.includes(`listening on ${REGISTRY}`);
  });
  return {
    /** The command, run beside the registry and with none of this user's registry credentials. */
    beside: (...command: string[]) => [
      ...["nsenter", `--net=/proc/${server.pid}/ns/net`, "env", `HOME=${folder}`, `DOCKER_CONFIG=${folder}`],
      ...command,
    ],
    async stop() {
      server.kill();
      await exited;
    },
  };
}
