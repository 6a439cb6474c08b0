import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { recordingPrograms } from "../test/fakes/recording-programs.ts";
import { attempt, scratchFolder, succeed } from "../test/rigs/scratch.ts";
import { TOP } from "./project.ts";

const IMAGER = "registry.example.com/siderolabs/imager";
const variables = { IMAGER, TALOS_VERSION: "v1.12.6", PROFILE: "nocloud", ARCH: "", DOCKER: "", DRY_RUN: "1" };
const step = [process.execPath, "build/main.ts", "image"];

// The names are those of Talos's pkg/imager/profile. Imager ignores a field that it does not know.
const PROFILES = {
  vmware: { baseProfileName: "vmware" },
  nocloud: { baseProfileName: "nocloud" },
  metal: { baseProfileName: "iso" },
  "vmware-installer": { baseProfileName: "installer", platform: "vmware" },
  "nocloud-installer": { baseProfileName: "installer", platform: "nocloud" },
  "metal-installer": { baseProfileName: "installer", platform: "metal" },
};

test("every profile is tested", () => {
  const files = Object.keys(PROFILES).map((name) => `${name}.yaml`);
  assert.deepEqual(readdirSync(join(TOP, "extension/profiles")).sort(), files.sort());
});

for (const [name, fields] of Object.entries(PROFILES)) {
  test(`the dry run of ${name} prints a command that gives imager the profile and the extension`, (t) => {
    const docker = recordingPrograms(t, "docker");
    const output = join(scratchFolder(t), "Jo's builds");
    const env = { ...variables, PATH: docker.PATH, PROFILE: name, ARCH: "arm64", OUTPUT: output };
    const printed = succeed(step, { env });
    assert.deepEqual(docker.calls(), []);

    succeed(["sh", "-c", printed], { env });
    const [call] = docker.calls();
    assert.deepEqual(parse(call.pop()), {
      ...fields,
      arch: "arm64",
      input: { systemExtensions: [{ tarballPath: "/extension.tar" }] },
    });
    assert.deepEqual(call, [
      ...["docker", "run", "--rm", "--interactive"],
      ...(["vmware", "nocloud"].includes(name) ? ["--privileged", "--volume", "/dev:/dev"] : []),
      ...["--volume", `${output}/extension-arm64.tar:/extension.tar:ro`, "--volume", `${output}/images/${name}:/out`],
      ...[`${IMAGER}:v1.12.6`, "-"],
    ]);
  });
}

test("a missing or wrong variable is named, with what it must be", () => {
  for (const [change, message] of [
    [{ PROFILE: "" }, /PROFILE is not set. It must be one of metal/],
    [{ PROFILE: "../manifest" }, /PROFILE is "..\/manifest"/],
    [{ TALOS_VERSION: "1.12.6" }, /TALOS_VERSION is "1.12.6".* like v1.12.6/],
    [{ TALOS_VERSION: "v1.9.5" }, /from v1.10.0 on/],
    [{ IMAGER: `${IMAGER}:v1.12.6` }, /IMAGER is .* no tag/],
    [{ ARCH: "riscv64" }, /use amd64 or arm64/],
    [{ DRY_RUN: "", DOCKER: "/absent/docker" }, /Missing prerequisite: \/absent\/docker. To get it: .*podman/],
  ]) {
    const { status, stdout, stderr } = attempt(step, { env: { ...variables, ...change } });
    assert.deepEqual([status, stdout], [1, ""]);
    assert.match(stderr, message);
  }
});
