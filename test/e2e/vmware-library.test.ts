import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { OUT, TOP } from "../../build/project.ts";
import { startVmwareHost } from "../fakes/vmware/host.ts";
import { waitFor } from "../rigs/agent.ts";
import { attempt, scratchFolder, succeed } from "../rigs/scratch.ts";

// node-vmtools-rpc as another project gets it: packed, and installed outside the checkout.

const NODE_20 = join(OUT, "peers/node-20/bin/node");
const work = scratchFolder({ after });
const project = scratchFolder({ after });
const installed = join(project, "node_modules/node-vmtools-rpc");

const pack = ["npm", "pack", "./agent/node-vmtools-rpc", "--pack-destination", work];
const tarball = succeed(pack).split("\n").at(-1);
writeFileSync(join(project, "package.json"), '{ "type": "module" }');
succeed(["npm", "install", "--no-audit", join(work, tarball)], { cwd: project });

const [, example] = /```js\n(.*?)```/s.exec(readFileSync(join(installed, "README.md"), "utf8"));
writeFileSync(join(project, "example.js"), example);

test("the package has both addons and its licence, and no tests, dependencies or word of Talos", () => {
  for (const name of ["vmtools-x64.node", "vmtools-arm64.node", "LICENSE"]) {
    assert.ok(existsSync(join(installed, "dist", name)), name);
  }
  assert.deepEqual(readdirSync(join(project, "node_modules")).sort(), [".package-lock.json", "node-vmtools-rpc"]);
  assert.equal(succeed(["find", installed, "-name", "*.test.*"]), "");
  assert.equal(attempt(["grep", "-ri", "talos", installed]).status, 1);
});

async function runExample(t, node, options, file = "example.js") {
  const host = await startVmwareHost({ ...options, files: [join(installed, "dist/vmtools-x64.node")] }, t);
  return { host, ended: host.run([node, file], { cwd: project }) };
}

for (const [name, node, vsock] of [
  ["Node 20 over the backdoor", NODE_20, []],
  ["the pinned Node over vsock", process.execPath, ["rpci", "tclo"]],
]) {
  test(`the README's example runs on ${name}`, async (t) => {
    const { host, ended } = await runExample(t, node, { vsock, guestinfo: { name: "web-1" } });
    await waitFor("the report", () => host.get("ip") === "192.0.2.10");
    assert.deepEqual(host.guest.nics, [{ mac: "00:50:56:aa:00:01", addresses: ["192.0.2.10/24"] }]);
    assert.equal(host.guest.hostName, "web-1");
    assert.equal(await host.ask("OS_Halt"), "OK ");
    assert.deepEqual(await ended, { status: 0, stdout: "", stderr: "" });
    assert.equal(host.backdoor.instructions === 0, vsock.length > 0);
  });
}

test("a program can exit while it waits for a command on vsock", async (t) => {
  writeFileSync(join(project, "exits.js"), `setTimeout(() => process.exit(3), 1500);\n${example}`);
  const { host, ended } = await runExample(t, NODE_20, { vsock: ["rpci", "tclo"] }, "exits.js");
  assert.equal((await ended).status, 3);
  // A wait that is left to run out sends thirty.
  assert.ok(host.polls < 25, `${host.polls} heartbeats`);
});

test("on another hypervisor the example says so and ends", async (t) => {
  const { ended } = await runExample(t, NODE_20, { vendor: "KVMKVMKVM" });
  assert.deepEqual(await ended, { status: 0, stdout: "not a VMware guest\n", stderr: "" });
});

test("its types accept the example, and catch a mistake", () => {
  const check = (source) => {
    writeFileSync(join(project, "typed.ts"), source);
    const types = ["--typeRoots", join(TOP, "node_modules/@types"), "--types", "node"];
    const tsc = [process.execPath, join(TOP, "node_modules/.bin/tsc"), "--strict", "--noEmit", "--module", "nodenext"];
    return attempt([...tsc, ...types, "typed.ts"], { cwd: project });
  };
  assert.deepEqual(check(example), { status: 0, stdout: "", stderr: "" });
  assert.match(
    check(example.replace("prefix: 24", 'prefix: "24"')).stdout,
    /'string' is not assignable to type 'number'/,
  );
});
