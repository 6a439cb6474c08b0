/**
 * The flags that are built into the binary. They cannot be set in the service's environment, as V8 rejects a code
 * cache that was made under other flags. To try others: `make binary NODE_FLAGS="--max-semi-space-size=2"`.
 */
const DEFAULT_FLAGS = [
  // The compilers' code and work space cost more memory than their speed is worth to a mostly idle service.
  "--jitless",
  "--max-semi-space-size=1",
  "--v8-pool-size=1",
  // For agent/src/host/memory.ts, which needs buffers to be free when a collection returns.
  "--expose-gc",
  "--no-concurrent-array-buffer-sweeping",
  // Node would parse its root certificates at every start. Only a seed needs them, and its download asks for them.
  "--use-openssl-ca",
  // SIGUSR1 would open the inspector's port in a process that holds the admin role.
  "--disable-sigusr1",
];

export const NODE_FLAGS: readonly string[] = process.env.NODE_FLAGS?.split(/\s+/).filter(Boolean) ?? DEFAULT_FLAGS;
