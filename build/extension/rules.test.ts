import assert from "node:assert/strict";
import { linkSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { scratchFolder, succeed } from "../../test/rigs/scratch.ts";
import { NAME, TOP, VERSION } from "../project.ts";
import { writeTar } from "../tar.ts";
import { checkExtension, readEntries } from "./rules.ts";

const EXPECTED = { name: NAME, version: VERSION, talosVersions: ["v1.10.0-alpha.1", "v1.14.0"] };
const SPEC = `rootfs/usr/local/etc/containers/${NAME}.yaml`;
const PROGRAM = `rootfs/usr/local/lib/containers/${NAME}/${NAME}`;
const shipped = (name) => readFileSync(path.join(TOP, "extension", name));

const tar = path.join(scratchFolder(test), "sound.tar");
await writeTar(tar, [
  { path: "manifest.yaml", content: shipped("manifest.yaml") },
  { path: SPEC, content: shipped(`${NAME}.yaml`) },
  { path: PROGRAM, content: "", executable: true },
]);
const sound = readEntries(tar);

const add = (name, type = "File", mode = 0o644) => [...sound, { path: name, type, mode }];
const drop = (name) => sound.filter((entry) => entry.path !== name);
const alter = (name, change) => sound.map((entry) => (entry.path === name ? { ...entry, ...change } : entry));
const edit = (name, from, to) => alter(name, { text: sound.find((one) => one.path === name).text.replace(from, to) });
const manifest = (from, to) => edit("manifest.yaml", from, to);
const spec = (from, to) => edit(SPEC, from, to);

test("the shipped manifest and service spec break no rule", () => {
  assert.deepEqual(checkExtension(sound, EXPECTED), []);
  assert.deepEqual(checkExtension(add("rootfs/usr/local/link", "SymbolicLink", 0o777), EXPECTED), []);
});

for (const [fault, entries, message] of [
  ["a third name at the top", add("README"), /^README: not allowed at the top level/],
  ["no manifest", drop("manifest.yaml"), /^manifest.yaml: missing/],
  ["no rootfs", drop("rootfs"), /^rootfs: missing/],
  ["a file outside the allowed paths", add("rootfs/usr/tool"), /outside the paths/],
  ["a path that only starts like one", add("rootfs/usr/localtool"), /outside the paths/],
  ["a path that climbs out", add("rootfs/usr/local/../tool"), /outside the paths/],
  ["a link outside them", add("rootfs/usr/tool", "SymbolicLink"), /outside the paths/],
  ["a device", add("rootfs/usr/local/null", "CharacterDevice"), /a special file/],
  ["a world-writable file", alter(PROGRAM, { mode: 0o757 }), /world-writable/],
  ["a world-writable folder", alter("rootfs/usr", { mode: 0o777 }), /must be 0755/],
  ["a private folder", alter("rootfs/usr", { mode: 0o700 }), /must be 0755/],
  ["an unlisted folder", drop("rootfs/usr/local/lib"), /its folder is not listed/],
  ["a repeated file", add(PROGRAM), /listed twice/],
  ["another manifest format", manifest("v1alpha1", "v1"), /^manifest.yaml: version:/],
  ["a manifest that is no YAML", manifest("metadata:", "metadata: ["), /^manifest.yaml: /],
  ["no author", manifest(/ {2}author:.*\n/, ""), /metadata.author/],
  ["another name", manifest(`name: ${NAME}`, "name: other"), /the name is other/],
  ["another version", manifest(`version: ${VERSION}`, "version: 99.0.0"), /the version is 99.0.0/],
  ["a version with a build", manifest(`version: ${VERSION}`, "version: 1.0.0+2"), /semver without \+build/],
  ["a range that starts late", manifest("v1.10.0", "v1.10.1"), /leaves out Talos v1.10.0-alpha.1/],
  ["a range that ends early", manifest("v1.10.0", "v1.10.0 < v1.14.0"), /leaves out Talos v1.14.0/],
  ["no range", manifest(">= v1.10.0", "latest"), /compatibility.talos.version/],
  ["no service", drop(SPEC), /holds no service/],
  ["a spec that Talos would not load", alter(SPEC, { path: SPEC.replace("yaml", "yml") }), /only \*\.yaml/],
  ["a service name in capitals", spec(`name: ${NAME}`, "name: Agent"), /name: must hold only/],
  ["a service with no root", spec(`name: ${NAME}`, "name: other"), /other\/.* is not an executable/],
  ["no entrypoint", spec(/ {2}entrypoint:.*\n/, ""), /container.entrypoint/],
  ["an entrypoint that cannot run", alter(PROGRAM, { mode: 0o644 }), /is not an executable/],
  ["an unknown restart policy", spec("restart: always", "restart: onFailure"), /: restart:/],
  ["two conditions in one item", spec("- path:", "- time: true\n    path:"), /exactly one condition/],
  ["an item with no condition", spec(/- path:.*/, "- {}"), /exactly one condition/],
  ["a relative path to wait for", spec("path: /", "path: "), /depends.0.path: must be an absolute/],
  ["a relative mount", spec("source: /dev", "source: dev"), /source: must be an absolute/],
  ["a misspelt field", spec("logToConsole", "logToconsole"), /logToconsole/],
]) {
  test(`refused: ${fault}`, () => {
    const broken = checkExtension(entries, EXPECTED);
    assert.ok(
      broken.some((line) => message.test(line)),
      broken.join("\n"),
    );
  });
}

test("a hard link and a FIFO are seen in a real tar", (t) => {
  const cwd = scratchFolder(t);
  const local = path.join(cwd, "rootfs/usr/local");
  mkdirSync(local, { recursive: true });
  writeFileSync(path.join(local, "a"), "text");
  linkSync(path.join(local, "a"), path.join(local, "b"));
  succeed(["mkfifo", path.join(local, "c")]);
  succeed(["tar", "--create", "--sort=name", "--file", "bad.tar", "rootfs"], { cwd });
  const broken = checkExtension(readEntries(path.join(cwd, "bad.tar")), EXPECTED).join("\n");
  assert.match(broken, /local\/b: a hard link/);
  assert.match(broken, /local\/c: a special file \(FIFO\)/);
});
