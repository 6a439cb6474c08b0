import { hash } from "node:crypto";
import type { ConfigVersion } from "../model/snapshot.ts";
import { configText } from "../model/text.ts";

// One apply brings its config in several events and reads. Equal bytes are decoded once and share one string, for as
// long as any version with that text is in use.

/** A string cannot be referred to weakly, but this can. */
interface Holder {
  readonly text: string;
}

const byDigest = new Map<string, WeakRef<Holder>>();
const holders = new WeakMap<ConfigVersion, Holder>();

/** The text that we last sent, until Talos shows it. */
let sent: Holder | undefined;

/** Saves decoding `bytes`, the encoding of `text`, when they come back. Returns a function for when they will not. */
export function expectConfig(text: string, bytes: Uint8Array): () => void {
  sent = { text };
  byDigest.set(hash("sha256", bytes), new WeakRef(sent));
  return () => {
    sent = undefined;
  };
}

export function configVersion(version: number, bytes: Uint8Array): ConfigVersion {
  for (const [digest, known] of byDigest) if (known.deref() === undefined) byDigest.delete(digest);
  const digest = hash("sha256", bytes);
  const holder = byDigest.get(digest)?.deref() ?? { text: configText(bytes) };
  const config = { version, text: holder.text };
  byDigest.set(digest, new WeakRef(holder));
  holders.set(config, holder);
  if (holder === sent) sent = undefined;
  return config;
}
