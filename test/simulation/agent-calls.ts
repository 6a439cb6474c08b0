import type { Apply } from "../fakes/machined/node.ts";
import { Status, StatusError } from "../fakes/machined/status.ts";
import { decode } from "../fakes/machined/wire.ts";
import type { World } from "./world.ts";

// Comes between the agent and each of its four holders, so that the judges know which changes are its own.

/** A write that replaces a config which the agent could not see. What comes of that is judged once it is merged back. */
export const CROSSED_WRITE = "config, across the user's,";

export function watchAgentsCalls(world: World): void {
  const { node, findings } = world;
  const setMeta = node.setMeta.bind(node);
  node.setMeta = (key, value) => {
    findings.screen("META", value);
    findings.note(`the agent ${value === undefined ? "deletes" : "writes"} META key ${key} ${summaryOf(value)}`);
    if (value !== undefined) checkMode(world, "wrote META", "apply", "keep-config", "release");
    asAgent(world, "change of META", () => setMeta(key, value));
  };
  const [add, remove] = [node.netlink.add.bind(node.netlink), node.netlink.remove.bind(node.netlink)];
  node.netlink.add = (item) => {
    findings.note(`netlink adds ${JSON.stringify({ ...item, base: undefined })}`);
    checkMode(world, "used netlink", "apply", "keep-config", "release");
    return asAgent(world, "netlink request", () => add(item));
  };
  node.netlink.remove = (item) => {
    findings.note(`netlink removes ${JSON.stringify({ ...item, base: undefined })}`);
    return asAgent(world, "netlink request", () => remove(item));
  };
  watchConfigWrites(world);
}

/** Call as a request leaves the agent, and call the result when its answer arrives. A write follows its own read. */
export function onAgentsRequest(
  { boot, removals }: World,
  path: string,
  request: Uint8Array,
): (() => void) | undefined {
  if (path.endsWith("/ApplyConfiguration")) {
    boot?.judge.agentSends(Buffer.from(decode("ApplyRequest", request).data).toString());
    removals.agentSendsConfig();
  }
  if (!path.endsWith("/List") || decode("ListRequest", request).namespace !== "config") return undefined;
  const answers = [boot?.judge.agentReads(), removals.agentReadsConfig()];
  return () => {
    for (const answer of answers) answer?.();
  };
}

function summaryOf(value = ""): string {
  return [
    ...new Set(
      value.match(/[\da-f.:]+\/\d+|(?<=(?:name|gateway|operator): )\S+|is[A-Z]\w+|leftAlone|shutdown|"member":[^}]*/g),
    ),
  ].join(" ");
}

function asAgent<T>(world: World, call: string | undefined, action: () => T): T {
  const outer = world.agentsCall;
  world.agentsCall = call;
  try {
    return action();
  } finally {
    world.agentsCall = outer;
  }
}

function checkMode({ recentModes, findings }: World, what: string, ...allowed: string[]): void {
  if ([...recentModes].some((mode) => allowed.includes(mode))) return;
  findings.violate("writes bounded", `the agent ${what} under ${[...recentModes]}`);
}

function watchConfigWrites(world: World): void {
  const { node, findings } = world;
  const apply = node.apply.bind(node);
  node.apply = (request: Apply) => {
    if (request.caller === "user") return apply(request);
    if (request.caller === "socket" && !["no-reboot", "staged"].includes(request.mode))
      findings.violate("no reboot", request.mode);
    // Putting back a config of the user's that it overwrote is right in any mode, whatever that config lacks.
    // So is delivering their first one.
    const isUsers = world.userTexts.has(request.text) || request.text.trim() === world.scenario.firstConfig.trim();
    if (!isUsers) checkMode(world, "wrote the config", "apply", "release");
    if (world.refusals > 0) {
      world.refusals--;
      world.boot?.judge.refused();
      world.talosFailed();
      findings.note("Talos refuses the agent's write");
      throw new StatusError(Status.invalidArgument, `diff:\n${request.text}`);
    }
    let outcome = (): ReturnType<typeof apply> => ({ mode: "no-reboot", details: "" });
    const write = () => {
      const running = node.config;
      try {
        const call = world.boot?.judge.isCrossed(request.text) ? CROSSED_WRITE : "config";
        const result = asAgent(world, isUsers ? undefined : call, () => apply(request));
        outcome = () => result;
        findings.note(`the agent's ${request.mode === "staged" ? "staging" : "write"} takes effect`);
        world.writeTimes.push(world.clock.now());
        if (request.mode === "staged") world.boot?.judge.agentStaged(request.text, running, node.stateConfig);
        else world.boot?.judge.agentWrote(request.text, running);
      } catch (error) {
        findings.note("Talos refuses the agent's write");
        outcome = () => {
          throw error;
        };
      }
    };
    (world.races.shift() ?? ((action) => action()))(write);
    return outcome();
  };
}
