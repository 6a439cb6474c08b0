import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { BuildError } from "./project.ts";
import { requirePrograms, run } from "./run.ts";

// The classic format, under a tag, works with any registry. Image Factory asks no transparency log about a signature
// made with a key, and an entry there would publish the name of a private image.
const SIGN = ["--yes", "--recursive", "--new-bundle-format=false", "--use-signing-config=false", "--tlog-upload=false"];

/** Fails before anything is built, and before an image goes out unsigned by mistake. */
export function requirePushTools(): void {
  const key = process.env.COSIGN_KEY;
  requirePrograms("crane", ...(key ? ["cosign"] : []));
  if (key && !key.includes("://") && !existsSync(key)) throw new BuildError("COSIGN_KEY names no file or key URI");
}

/** Sends an OCI layout to a registry, and signs it if COSIGN_KEY is set. Prints its reference with the digest. */
export function pushLayout(layout: string, repository: string, tag: string): void {
  const key = process.env.COSIGN_KEY;
  const pushed = run("crane", ["push", "--index", layout, `${repository}:${tag}`]);
  const digest = pushed.slice(pushed.lastIndexOf("@") + 1);
  if (key) {
    // cosign may ask for the key's password.
    const signed = spawnSync("cosign", ["sign", ...SIGN, "--key", key, `${repository}@${digest}`], {
      stdio: [0, 2, 2],
    });
    if (signed.status !== 0) throw new BuildError(`${repository}:${tag} was pushed, but cosign could not sign it`);
  } else {
    console.error("COSIGN_KEY is not set, so the image is unsigned. Image Factory takes only signed images.");
  }
  console.log(`${repository}:${tag}@${digest}`);
}
