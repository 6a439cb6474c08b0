import { spawnSync } from "node:child_process";

const AS_ROOT = ["unshare", "--net"];
const AS_USER = ["unshare", "--user", "--map-current-user", "--keep-caps", "--net"];

let command: readonly string[] | undefined;

/**
 * What runs a program in a new network namespace. Empty where none can be made, as in a container without privileges.
 * The agent then still lacks the right to change a link.
 */
export function inNewNetwork(): readonly string[] {
  const [program, ...flags] = process.geteuid() === 0 ? AS_ROOT : AS_USER;
  command ??= spawnSync(program, [...flags, "true"]).status === 0 ? [program, ...flags] : [];
  return command;
}

/** This variable is set for a test that is in a namespace of its own already. Its agents share that one. */
export const OWN_NETWORK = "TEST_OWN_NETWORK";
