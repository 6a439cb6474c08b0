// npm runs this for `npm pack` and for an install from a git URL. It is JavaScript, as Node 20 cannot run TypeScript.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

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
