import type { LookupFunction } from "node:net";
import { join } from "node:path";
import { AgentError } from "../../model/error.ts";
import { readShortText } from "../text.ts";

// The service's root has no resolv.conf, and getaddrinfo cannot be cancelled, so the name servers are asked directly.

export function nameserversOf(root: string, known: readonly string[]): readonly string[] {
  if (known.length > 0) return known;
  const lines = (readShortText(join(root, "etc/resolv.conf")) ?? "").matchAll(/^nameserver\s+([\da-f.:]+)\s*$/gim);
  return [...lines].map((line) => line[1] ?? "");
}

async function resolve(host: string, nameservers: readonly string[], signal: AbortSignal): Promise<string[]> {
  if (host === "localhost") return ["127.0.0.1", "::1"];
  if (nameservers.length === 0) {
    throw new AgentError("unavailable", `cannot resolve ${host}: the node has no name server yet; use an IP address`);
  }
  const resolver = new (process.getBuiltinModule("node:dns").promises.Resolver)({ timeout: 2000, tries: 2 });
  resolver.setServers(nameservers);
  signal.addEventListener("abort", () => resolver.cancel());
  const answers = await Promise.allSettled([resolver.resolve4(host), resolver.resolve6(host)]);
  const addresses = answers.flatMap((answer) => (answer.status === "fulfilled" ? answer.value : []));
  if (addresses.length > 0) return addresses;
  throw new AgentError("unavailable", `cannot resolve ${host}: no address from ${nameservers.join(", ")}`);
}

/** For a connection with `autoSelectFamily`, which asks for all addresses. */
export function lookupWith(nameservers: readonly string[], signal: AbortSignal): LookupFunction {
  return (host, _options, callback) => {
    resolve(host, nameservers, signal).then(
      (addresses) =>
        callback(
          null,
          addresses.map((address) => ({ address, family: address.includes(":") ? 6 : 4 })),
        ),
      (error: Error) => callback(error, []),
    );
  };
}
