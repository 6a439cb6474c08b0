import { resolve } from "node:path";
import { parseArguments, UsageError } from "./cli/arguments.ts";
import { VERSION } from "./cli/version.ts";
import { describeError } from "./model/error.ts";

/** Each command is loaded when asked for, so that none pays for another's libraries. */
async function main(argv: readonly string[]): Promise<number> {
  const invocation = parseArguments(argv);
  if (typeof invocation === "string") {
    process.stdout.write(invocation);
    return 0;
  }
  const { source, text, flag } = invocation;
  const root = resolve(text("root") ?? "/");
  switch (invocation.command) {
    case "run":
      return (await import("./cli/run.ts")).run({ root, qgaListen: text("qga-listen") });
    case "inspect":
      return (await import("./cli/offline/inspect.ts")).inspect({
        source,
        links: text("links"),
        json: flag("json"),
        root,
      });
    case "plan":
      return (await import("./cli/offline/plan.ts")).plan(invocation, root);
    case "status":
      return (await import("./cli/status.ts")).status({ root, json: flag("json") });
    case "version":
      process.stdout.write(`talos-guest-agent ${VERSION}\n`);
      return 0;
  }
}

// A reader that has gone, be it `head` or Talos's log, is no reason to fail.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

main(process.argv.slice(2)).then(
  (code) => {
    process.exitCode = code;
  },
  (error: unknown) => {
    const isUsage = error instanceof UsageError;
    process.stderr.write(
      `error: ${isUsage ? `${error.message}\nTry: talos-guest-agent --help` : describeError(error)}\n`,
    );
    process.exitCode = isUsage ? 2 : 1;
  },
);
