// npm runs this for `npm pack` and for an install from a git URL. It is JavaScript, as Node 20 cannot run TypeScript.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

const top = path.resolve(fileURLToPath(import.meta.url), "../..");
const { env } = process;

// For `npm install --global` of a git URL, npm prepares a temporary clone with a second global install. That installs
// nothing that the build needs, and leaves a link to the clone where the package is about to be unpacked. It also
// destroys dependencies that npm unpacks meanwhile, which is why package.json has bundleDependencies.
if (!existsSync(path.join(top, "node_modules/esbuild"))) {
  const flags = ["--global=false", "--location=project", "--prefix", top, "--include=dev", "--ignore-scripts"];
  execFileSync(process.execPath, [env.npm_execpath, "ci", "--no-audit", ...flags], { stdio: [0, 2, 2] });
}
const inSecondInstall = "_PACOTE_NO_PREPARE_" in env;
if (path.basename(top).startsWith("git-clone") && !inSecondInstall) {
  const modules = process.platform === "win32" ? "node_modules" : "lib/node_modules";
  const installed = path.join(env.npm_config_global_prefix ?? "", modules, "talos-guest-agent");
  if (existsSync(installed) && realpathSync(installed) === top) {
    unlinkSync(installed);
    mkdirSync(installed);
  }
}

const { build } = await import("esbuild");
const compiled = new URL("../_out/build-cli.mjs", import.meta.url);
await build({
  entryPoints: [fileURLToPath(new URL("cli.ts", import.meta.url))],
  outfile: fileURLToPath(compiled),
  bundle: true,
  packages: "external",
  platform: "node",
  format: "esm",
});
await import(compiled.href);
