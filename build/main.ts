// The Makefile's way into build/. Modules load on demand, as most steps need few of them.
import path from "node:path";
import { BuildError, OUT, VERSION } from "./project.ts";
import { findTarget, TARGETS } from "./targets.ts";
import { repository } from "./variables.ts";

const output = path.resolve(process.env.OUTPUT || OUT);

const targets = () => process.env.ARCHES?.match(/[^\s,]+/g)?.map(findTarget) ?? TARGETS;

const steps: Record<string, () => Promise<unknown>> = {
  proto: async () => (await import("./proto.ts")).generateProto(),
  addons: async () => (await import("./addons.ts")).compileAddons(findTarget(process.arch), output),
  binary: async () => (await import("./binary.ts")).buildBinary(findTarget(process.arch), output),
  extension: async () => (await import("./extension/index.ts")).buildExtension(targets(), output),
  push: async () => {
    const image = repository("IMAGE", "example/talos-guest-agent");
    const { pushLayout, requirePushTools } = await import("./push.ts");
    requirePushTools();
    const layout = await (await import("./extension/index.ts")).buildExtension(targets(), output);
    pushLayout(layout, image, VERSION);
  },
  release: async () => {
    await (await import("./extension/index.ts")).buildExtension(targets(), output);
    await (await import("./release.ts")).gatherRelease(targets(), output);
  },
  catalog: async () => (await import("./catalog.ts")).pushCatalog(output),
  image: async () => (await import("./imager.ts")).runImager(output),
};

try {
  const step = steps[process.argv[2] ?? ""];
  if (!step) throw new BuildError(`usage: build/node build/main.ts ${Object.keys(steps).join("|")}`);
  await step();
} catch (error) {
  if (!(error instanceof BuildError)) throw error;
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
}
