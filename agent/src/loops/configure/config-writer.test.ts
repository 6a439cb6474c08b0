import assert from "node:assert/strict";
import { test } from "node:test";
import { buriedByCaphv } from "../../../../test/fakes/caphv.ts";
import { baseConfig, settingsDocument, vipNetwork } from "../../../../test/fakes/machined/configs.ts";
import { Status, StatusError } from "../../../../test/fakes/machined/status.ts";
import { loopsOnNode } from "../../../../test/rigs/loops.ts";
import { ADDRESS, DISC } from "../../../../test/rigs/node-with-disc.ts";
import { assertLinesKept } from "../../../../test/rigs/planning.ts";
import { DISPLACED } from "./write-review.ts";

// Races between the agent's write and the user's.

const USER = baseConfig({ network: vipNetwork() });
const labelled = (value, config = USER) => config.replace("    nodeLabels:\n", `$&        ${value}: team\n`);
const BLUE = labelled("blue");
const APPLY = "ApplyConfiguration";
const start = (t, options = {}) => loopsOnNode(t, { config: USER, ...options }, DISC);
const afterOurWrite = (node, action) => {
  const listener = ({ caller }) => {
    if (caller !== "socket") return;
    node.off("apply", listener);
    action();
  };
  node.on("apply", listener);
};

async function assertMerged({ node, settle }, theirs, warnings = []) {
  const status = await settle();
  assertLinesKept(theirs, node.config);
  assert.equal(node.stateConfig, node.config);
  // A member off metal is warned about its platform, whatever becomes of a write.
  const others = status.warnings.filter((_, index) => status.warningCodes[index] !== "platform");
  assert.deepEqual([status.state, others, node.addresses()], ["applied", warnings, [ADDRESS]]);
}

for (const origin of ["config", "stateConfig"]) {
  test(`a plain write on a node with its ${origin} raises no alarm, though the save comes first`, async (t) => {
    const rig = loopsOnNode(t, { [origin]: USER }, { ...DISC, "meta-data": "instance-id: a" });
    rig.node.once("saved", () => {
      rig.api.hang();
      rig.clock.after(100, () => rig.api.resume());
    });
    await assertMerged(rig, USER);
    assert.doesNotMatch(rig.lines.join("\n"), /staged|try|just as/);
    assert.equal(rig.node.agentWrites.length, 1);
  });
}

test("when Talos refuses a lost config with our entries, it goes back alone", async (t) => {
  const { node, api, settle } = start(t);
  api.beforeNext(APPLY, () => node.applyAsUser(BLUE));
  api.failNext(APPLY, Status.invalidArgument);
  const { state, warnings } = await settle();
  assert.deepEqual([node.config, node.stateConfig, state, warnings], [BLUE, BLUE, "refused", []]);
  assert.equal(node.agentWrites.length, 2);
});

test("a lost config that Talos refuses alone too is announced, and tried again later", async (t) => {
  const rig = start(t);
  rig.api.beforeNext(APPLY, () => rig.node.applyAsUser(BLUE));
  for (const _ of ["merged", "alone"]) rig.api.failNext(APPLY, Status.invalidArgument);
  assert.match((await rig.settle()).warnings.join(), /was overwritten, and is not back/);
  await rig.clock.advance(10 * 60_000);
  await assertMerged(rig, BLUE);
});

test("a user's first config that a recovered one replaced is put back", async (t) => {
  const files = { ...DISC, "user-data": buriedByCaphv(labelled("recovered")) };
  const rig = loopsOnNode(t, { version: "v1.13.9" }, files);
  rig.api.beforeNext(APPLY, () => rig.node.applyAsUser(BLUE));
  await assertMerged(rig, BLUE);
  assert.deepEqual(
    rig.node.agentWrites.map((text) => text.includes("recovered")),
    [true, false],
  );
});

const INTERLEAVINGS = {
  "inside ours": ({ node }) => node.once("saved", () => node.applyAsUser(BLUE)),
  "around ours": ({ node }) => {
    const apply = node.apply.bind(node);
    node.apply = (request) => {
      node.apply = apply;
      node.once("saved", () => apply(request));
      return apply({ caller: "user", mode: "no-reboot", text: BLUE });
    };
  },
};
for (const [order, arrange] of Object.entries(INTERLEAVINGS)) {
  test(`an apply ${order} leaves two configs that differ, and is merged all the same`, async (t) => {
    const rig = start(t);
    arrange(rig);
    await assertMerged(rig, BLUE);
  });

  test(`an apply ${order} is merged after a try has come and gone`, async (t) => {
    const rig = start(t);
    arrange(rig);
    afterOurWrite(rig.node, () => queueMicrotask(() => rig.node.applyAsUser(labelled("red"), "try", 8000)));
    assert.match((await rig.settle()).warnings.join(), /was overwritten, and is not back/);
    await assertMerged(rig, BLUE);
  });
}

test("a try that our write displaced is announced, and never made permanent", async (t) => {
  const rig = start(t);
  rig.api.beforeNext(APPLY, () => rig.node.applyAsUser(BLUE, "try"));
  await assertMerged(rig, USER, [DISPLACED.try]);
  assert.doesNotMatch(rig.node.agentWrites.join(), /blue/);
});

async function assertStagedAgain({ node, settle }) {
  assert.deepEqual([(await settle()).warnings, node.addresses(), node.stateConfig], [[], [ADDRESS], BLUE]);
  assert.doesNotMatch(node.config, /blue/);
}

test("a staged change that our write displaced is staged again, and not activated", async (t) => {
  const rig = start(t);
  rig.api.beforeNext(APPLY, () => rig.node.applyAsUser(BLUE, "staged"));
  await assertStagedAgain(rig);
});

for (const mode of ["no-reboot", "staged", "try"]) {
  test(`a change in ${mode} mode that crosses the second staging gets a warning`, async (t) => {
    const { api, node, clock, settle } = start(t);
    api.beforeNext(APPLY, () => node.applyAsUser(BLUE, "staged"));
    api.beforeNext(APPLY, () => node.applyAsUser(labelled("red", node.config), mode));
    await clock.advance(5000);
    assert.deepEqual([(await settle()).warnings, node.stateConfig], [[DISPLACED.restaged], BLUE]);
  });
}

test("a staged change that our write displaced waits for a try to end", async (t) => {
  const rig = start(t);
  rig.api.beforeNext(APPLY, () => rig.node.applyAsUser(BLUE, "staged"));
  afterOurWrite(rig.node, () => rig.node.applyAsUser(labelled("red", rig.node.config), "try", 30_000));
  await rig.clock.advance(40_000);
  await assertStagedAgain(rig);
  assert.doesNotMatch(rig.node.config, /red: team/);
});

test("a patch on the write that replaced a config is kept, with a warning", async (t) => {
  const rig = start(t);
  rig.api.beforeNext(APPLY, () => rig.node.applyAsUser(BLUE));
  afterOurWrite(rig.node, () => rig.node.applyAsUser(labelled("red", rig.node.config)));
  await assertMerged(rig, labelled("red"), [DISPLACED.twice]);
});

test("the user may go back to the very text that we wrote", async (t) => {
  const { node, api, settle } = start(t);
  api.failNext(APPLY, Status.internal);
  await settle();
  const ours = node.config;
  node.applyAsUser(labelled("blue", ours));
  await settle();
  node.applyAsUser(ours);
  assert.deepEqual([(await settle()).warnings, node.config], [[], ours]);
});

// After a try, the four events that Talos replays hold the lost config only as what they replaced.
for (const tries of [0, 1]) {
  test(`an agent killed before its check puts the lost config back, ${tries} tries later`, async (t) => {
    const rig = start(t);
    rig.api.beforeNext(APPLY, () => rig.node.applyAsUser(BLUE));
    afterOurWrite(rig.node, rig.kill);
    await rig.settle();
    if (tries > 0) rig.node.applyAsUser(labelled("red"), "try", 1);
    await rig.settle();
    rig.start();
    await assertMerged(rig, BLUE);
  });
}

test("an agent that Talos can no longer tell what its write replaced says so", async (t) => {
  const rig = start(t);
  afterOurWrite(rig.node, rig.kill);
  await rig.settle();
  for (const value of ["blue", "red"]) rig.node.applyAsUser(labelled(value));
  const latest = rig.node.store.config.tail(2);
  rig.node.store.config.tail = () => latest;
  rig.start();
  await assertMerged(rig, labelled("red"), [DISPLACED.unchecked]);
});

test("a write that got no answer and lands after the user's is merged", async (t) => {
  const rig = start(t);
  const apply = rig.node.apply.bind(rig.node);
  rig.node.apply = (request) => {
    rig.node.apply = apply;
    rig.clock.after(60_000, () => rig.node.applyAsUser(BLUE));
    rig.clock.after(120_000, () => apply(request));
    throw new StatusError(Status.unavailable, "");
  };
  await rig.clock.advance(120_000);
  await assertMerged(rig, BLUE);
});

test("a ledger first seen while a change is staged is still repaired from", async (t) => {
  const rig = start(t);
  afterOurWrite(rig.node, rig.kill);
  await rig.settle();
  rig.node.applyAsUser(BLUE, "staged");
  rig.start();
  await rig.settle();
  rig.node.finishBoot();
  rig.node.applyAsUser(BLUE);
  await assertMerged(rig, BLUE);
  assert.equal(rig.node.hostname, "node-1");
});

test("a run of writes that each meet a race is followed to its end", async (t) => {
  const rig = start(t, { version: "v1.13.9" });
  const values = ["a", "b", "c", "d", "e"];
  rig.node.store.config.tail = () => assert.fail("the watch has seen it all");
  const race = () =>
    rig.api.beforeNext(APPLY, () => {
      rig.node.applyAsUser(labelled(values.shift()));
      if (values.length > 0) race();
    });
  race();
  assert.ok(!(await rig.settle()).warnings.includes(DISPLACED.unchecked));
  assertLinesKept(labelled("e"), rig.node.stateConfig);
});

test("nothing is said about the name before it is known whether the node is new", async (t) => {
  const rig = start(t, { config: undefined, holdConfig: true });
  const config = baseConfig({ documents: [settingsDocument("GUEST_AGENT_MODE=report-only")] });
  // Talos activates a boot's first config a moment before it saves it.
  for (const id of ["v1alpha1", "persistent"]) {
    await rig.clock.advance(100);
    rig.node.store.config.write(id, config, config);
  }
  assert.equal((await rig.settle()).state, "nothing-to-do");
  assert.doesNotMatch(rig.lines.join("\n"), /host name/);
});

test("a write that got no answer raises no alarm, however many changes follow it", async (t) => {
  const rig = start(t);
  rig.api.failNext(APPLY, Status.unavailable);
  await rig.settle();
  rig.node.store.config.tail = () => assert.fail("the watch has seen it all");
  const applied = rig.node.config;
  for (let change = 0; change < 40; change++) {
    rig.node.applyAsUser(labelled(`v${change}`, applied));
    await rig.settle();
  }
  await assertMerged(rig, labelled("v39"));
});

for (const [mode, check] of [
  ["staged", assertStagedAgain],
  ["no-reboot", async ({ settle }) => assert.deepEqual((await settle()).warnings, [DISPLACED.twice])],
]) {
  test(`a ${mode} change between two applies of our text is not lost in silence`, async (t) => {
    const rig = start(t);
    const { node } = rig;
    const apply = node.apply.bind(node);
    node.apply = (request) => {
      node.apply = apply;
      node.applyAsUser(request.text);
      node.applyAsUser(BLUE, mode);
      return apply(request);
    };
    await check(rig);
  });
}

test("a config that our write overlapped is put back after a try, though Talos has forgotten the write by then", async (t) => {
  const rig = start(t);
  rig.node.once("saved", () => rig.node.applyAsUser(BLUE));
  afterOurWrite(rig.node, () => {
    rig.kill();
    rig.node.applyAsUser(labelled("tried"), "try", 60_000);
    rig.clock.after(100, rig.start);
  });
  await rig.clock.advance(60_000);
  await assertMerged(rig, BLUE);
});
