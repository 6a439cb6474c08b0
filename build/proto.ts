import { mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import path from "node:path";
import { unlessCurrent } from "./outputs.ts";
import { TOP } from "./project.ts";
import { run } from "./run.ts";

const GENERATED = path.join(TOP, "agent/src/talos/gen");
const FILES = ["proto.js", "proto.d.ts"] as const;

// Only encode and decode are used, and every other method would be parsed at each start.
const FLAGS = [
  ...["--target", "static-module", "--wrap", "esm", "--dts", "--force-number"],
  ...["--no-create", "--no-verify", "--no-convert", "--no-delimited", "--no-typeurl", "--no-service"],
];

/** Compiles proto/ to static code for protobufjs's minimal runtime. */
export async function generateProto(): Promise<void> {
  const sources = readdirSync(path.join(TOP, "proto"), { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".proto"))
    .sort()
    .map((file) => path.join("proto", file));
  const inputs = [...sources, "node_modules/protobufjs-cli/package.json"].map((file) =>
    readFileSync(path.join(TOP, file)),
  );
  const outputs = [path.join(GENERATED, FILES[0]), path.join(GENERATED, FILES[1])] as const;
  await unlessCurrent(outputs, [...FLAGS, ...inputs], () => {
    mkdirSync(GENERATED, { recursive: true });
    const work = mkdtempSync(path.join(GENERATED, ".new-"));
    try {
      const pbjs = "node_modules/protobufjs-cli/bin/pbjs";
      run(process.execPath, [pbjs, ...FLAGS, "--path", "proto", "--out", path.join(work, FILES[0]), ...sources]);
      for (const file of FILES) renameSync(path.join(work, file), path.join(GENERATED, file));
    } finally {
      rmSync(work, { recursive: true });
    }
  });
}
