import type { DownStage } from "../fakes/machined/way-down.ts";
import { maybeWriteLast } from "./intruders.ts";
import { modeOf } from "./user-config.ts";
import type { World } from "./world.ts";

/** Long enough for every request on its way to find the node gone. */
const OFF_MS = 3000;
/** Room for a look at the sources and several slow calls. With less, the digest of guestinfo is not demanded. */
const AMPLE_MS = 10_000;

/** The ways in which a node goes off. It always comes on again, and `whileOff` happens in between. */
export class Power {
  /** A change of the user's was lost on the last way down, and the agent had time to note that in META. */
  owesWarning = false;
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
    world.node.on("podsStopping", () => {
      if (world.boot === undefined) return;
      maybeWriteLast(world);
      world.findings.note("the CRI stops");
      world.boot.runsPods = false;
      world.membership.criStopped();
    });
  }

  cut(whileOff?: () => void): void {
    const world = this.#world;
    world.powerOff();
    whileOff?.();
    world.later(OFF_MS, () => world.powerOn());
  }

  goDown(stage: DownStage, whileOff?: () => void): void {
    const world = this.#world;
    const { boot, node, random, media, membership, findings } = world;
    if (boot === undefined || boot.isGoingDown || node.config === undefined) {
      this.cut(whileOff);
      return;
    }
    boot.isGoingDown = true;
    world.writeBudget += 1;
    const flushMs = random.chance(75) ? AMPLE_MS : random.duration(1000);
    const times = { kubeletMs: random.duration(10_000), podsMs: random.duration(10_000), flushMs };
    const [isWell, canRead] = [world.isTalosWell, boot.runsPods && membership.isRecorded && world.isChannelUp];
    const since = world.clock.now();
    void node.goDown(stage, times).then(() => {
      if (world.boot !== boot) return;
      const hadTime = isWell && world.disturbedAt <= since && world.reasons.isActive && flushMs === AMPLE_MS;
      if (hadTime && canRead && modeOf(node.stateConfig) !== "report-only") membership.digestIsDue();
      this.owesWarning = hadTime && boot.judge.hasOpenLoss && stage !== "resetting";
      findings.note(`the node is down, ${flushMs} ms after its CRI`);
      // A host may forget what the guest has set when the VM is switched off.
      if (stage === "shutting down" && random.chance(40)) media.podKeys = {};
      this.cut(whileOff);
    });
  }
}
