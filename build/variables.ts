// The Makefile's variables, which make passes on in the environment.
import { BuildError } from "./project.ts";

function variable(name: string, form: RegExp, meaning: string): string {
  const value = process.env[name] ?? "";
  if (form.test(value)) return value;
  throw new BuildError(`${name} is ${value ? JSON.stringify(value) : "not set"}. It must be ${meaning}`);
}

// The host is required: without one, registry clients would turn to Docker Hub.
const REPOSITORY = /(localhost|[\w-]+(\.[\w-]+)+|[\w.-]+:\d+)(\/[a-z0-9][a-z0-9._-]*)+/.source;
const TAG = /:\w[\w.-]*/.source;
const DIGEST = /@sha256:[0-9a-f]{64}/.source;

export function repository(name: string, examplePath: string): string {
  const meaning = `a repository with its host and no tag, like registry.example.com/${examplePath}`;
  return variable(name, new RegExp(`^${REPOSITORY}$`), meaning);
}

/** A repository with a tag, a digest or both. */
export function taggedImage(name: string, meaning: string): string {
  return variable(name, new RegExp(`^${REPOSITORY}(${TAG}|(${TAG})?${DIGEST})$`), meaning);
}

export function talosVersion(): string {
  return variable("TALOS_VERSION", /^v1\.[1-9]\d+\.\d+(-[\w.]+)?$/, "a Talos release from v1.10.0 on, like v1.12.6");
}

export function oneOf(name: string, choices: readonly string[]): string {
  return variable(name, new RegExp(`^(${choices.join("|")})$`), `one of ${choices.join(", ")}`);
}
