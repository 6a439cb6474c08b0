import { type BackOff, backOffMs } from "../model/back-off.ts";
import type { Logger } from "../model/ports.ts";
import type { ConfigState, Snapshot } from "../model/snapshot.ts";
import { Cell } from "../runtime/cell.ts";
import { sleep } from "../runtime/sleep.ts";
import { type CallContext, hasCode } from "./call.ts";
import { Collection } from "./collection.ts";
import { ConfigHistory } from "./config-history.ts";
import type { Tables } from "./pod-events.ts";
import { isPodAddress, isPodLink, isPodRoute } from "./pod-events.ts";
import * as kinds from "./resources.ts";
import { EventType, watch } from "./state.ts";
import { Code } from "./transport.ts";
import type { Release } from "./version.ts";

/** After this many tries in a row without its contents, a watch no longer counts as briefly broken. */
const MAX_MISSES = 3;
/** A connection or watch that lasted this long starts its back-off afresh. */
export const STEADY_MS = 5000;

/** For connections and watches. Quick at first, so that the agent reaches Talos early in the boot. */
export const RECONNECT: BackOff = { firstMs: 20, longestMs: 3000 };

/** A drain can end all of a node's pods at once, and the kubelet runs 110 by default. */
const MOST_GONE_LINKS = 128;

const LEAST_REST_MS = 20;
const LONGEST_REST_MS = 250;

/** What the mirror needs of a Collection, whatever its items. */
type Watchable = Pick<Collection<unknown>, "kind" | "expectContents" | "apply">;

/** The progress of the watches on one connection. */
interface Session {
  readonly context: CallContext;
  readonly release: Release;
  /** The watches that the Snapshot still waits for. */
  readonly awaited: Set<Watchable>;
  readonly delivered: Set<Watchable>;
  watchesMetaKeys?: boolean;
  fail(error: unknown): void;
}

/** Keeps a Snapshot of the node current from Talos's watches. */
export class Mirror {
  readonly snapshot = new Cell<Snapshot | undefined>(undefined);
  readonly history = new ConfigHistory();
  readonly #log: Logger;
  readonly #of;
  readonly #required: readonly Watchable[];
  #session: Session | undefined;
  #last: Snapshot | undefined;
  #scheduled = false;
  #restsUntil = 0;

  constructor(log: Logger) {
    this.#log = log;
    const tables: Tables = {
      link: (name) => of.links.lastKnown(name),
      hasGlobalAddress: (name) => of.addresses.some(({ link, scope }) => link === name && scope === "global"),
    };
    const of = {
      links: new Collection(kinds.LINKS, log, {
        order: (a, b) => a.index - b.index,
        isNoise: (link) => isPodLink(link, tables),
        mostGone: MOST_GONE_LINKS,
      }),
      addresses: new Collection(kinds.ADDRESSES, log, { isNoise: (address) => isPodAddress(address, tables) }),
      addressSpecs: new Collection(kinds.ADDRESS_SPECS, log),
      stage: new Collection(kinds.STAGE, log),
      configs: new Collection(kinds.CONFIGS, log),
      platformLinks: new Collection(kinds.PLATFORM_LINKS, log),
      routes: new Collection(kinds.ROUTES, log, { isNoise: (route) => isPodRoute(route, tables) }),
      operators: new Collection(kinds.OPERATORS, log),
      hostname: new Collection(kinds.HOSTNAME, log),
      namesBelowConfig: new Collection(kinds.NAMES_BELOW_CONFIG, log),
      platformAddresses: new Collection(kinds.PLATFORM_ADDRESSES, log),
      resolvers: new Collection(kinds.RESOLVERS, log),
      services: new Collection(kinds.SERVICES, log),
      nodeIps: new Collection(kinds.NODE_IPS, log),
      systemUuid: new Collection(kinds.SYSTEM_UUID, log),
      metaLoaded: new Collection(kinds.META_LOADED, log),
      metaKeys: new Collection(kinds.META_VALUES, log),
    };
    this.#of = of;
    // Without the operators, a VIP would pass for a lease.
    this.#required = [of.links, of.addresses, of.addressSpecs, of.operators, of.stage, of.configs];
  }

  /** Watches until Talos goes away or the context's signal aborts, and then rejects. The caller then aborts that signal. */
  async follow(context: CallContext, release: Release): Promise<never> {
    const first = Object.values(this.#of).filter((collection) => collection !== this.#of.metaKeys);
    try {
      return await new Promise<never>((_, fail) => {
        const session = { context, release, awaited: new Set<Watchable>(first), delivered: new Set<Watchable>(), fail };
        this.#session = session;
        for (const collection of first) this.#keepWatching(session, collection).catch(fail);
      });
    } finally {
      this.#session = undefined;
      this.history.restart();
      this.snapshot.set(undefined);
    }
  }

  async #keepWatching(session: Session, collection: Watchable): Promise<void> {
    const { clock, signal } = session.context;
    let misses = 0;
    for (let attempt = 0; ; attempt++) {
      const started = clock.now();
      misses++;
      const error = await this.#watchOnce(session, collection, () => {
        misses = 0;
      }).catch((error: unknown) => error);
      if (signal.aborted || hasCode(error, Code.unavailable)) throw error;
      const denied = hasCode(error, Code.permissionDenied, Code.unimplemented, Code.notFound, Code.resourceExhausted);
      this.#log.debug(denied ? "Talos denies a watch" : "a Talos watch broke", { type: collection.kind.type });
      // No Snapshot may mix this watch's stale contents with the others' fresh ones.
      if (session.delivered.has(collection)) session.awaited.add(collection);
      if (denied || misses >= MAX_MISSES) {
        if (this.#required.includes(collection)) throw error;
        session.awaited.delete(collection);
        session.delivered.delete(collection);
        this.#schedule();
        // The answer will be the same for as long as this machined runs.
        if (denied) return;
      }
      if (misses === 0 && clock.now() - started > STEADY_MS) attempt = 0;
      await sleep(clock, backOffMs(attempt, RECONNECT), signal);
    }
  }

  async #watchOnce(session: Session, collection: Watchable, onContents: () => void): Promise<never> {
    const { configs, metaLoaded } = this.#of;
    collection.expectContents();
    try {
      return await watch(session.context, collection.kind, (event) => {
        const changed = collection.apply(event);
        if (event.eventType === EventType.BOOTSTRAPPED) {
          onContents();
          session.awaited.delete(collection);
          session.delivered.add(collection);
          if (collection === configs) this.history.restart(kinds.configStateOf(configs.items));
        } else if (collection === configs) {
          this.history.record(event, session.context.clock);
        }
        if (changed && collection === metaLoaded) this.#watchMetaKeys(session);
        if (changed) this.#schedule();
      });
    } finally {
      if (collection === configs) this.history.restart();
    }
  }

  /** Two watches keep no order between them. Begun earlier, this one could show a key as free that is not. */
  #watchMetaKeys(session: Session): void {
    const { metaLoaded, metaKeys } = this.#of;
    if (session.watchesMetaKeys || metaLoaded.items.length === 0) return;
    session.watchesMetaKeys = true;
    if (this.snapshot.current === undefined) session.awaited.add(metaKeys);
    this.#keepWatching(session, metaKeys).catch(session.fail);
  }

  /** Events that arrived together make one Snapshot, in the same turn of the event loop. */
  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    const clock = this.#session?.context.clock;
    const restMs = this.#restsUntil - (clock?.now() ?? 0);
    const publish = () => {
      this.#scheduled = false;
      if (this.#session?.awaited.size !== 0) return;
      this.#last = reuse(this.#assemble(this.#session), this.#last);
      this.snapshot.set(this.#last);
      this.#restsUntil = this.#session ? this.#session.context.clock.now() + restAfter(this.#last) : 0;
    };
    if (clock && restMs > 0) clock.after(Math.ceil(restMs), publish);
    else setImmediate(publish);
  }

  #assemble({ release, delivered }: Session): Snapshot {
    const of = this.#of;
    const last = this.#last;
    const name = of.hostname.items[0];
    const resolvers = of.resolvers.items[0];
    const config: ConfigState = kinds.configStateOf(of.configs.items);
    const meta = Object.fromEntries(of.metaKeys.items);
    return kinds.withoutUndefined({
      talosVersion: release.tag,
      platform: release.platform,
      stage: of.stage.items[0] ?? "unknown",
      links: of.links.items,
      addresses: of.addresses.items,
      addressSpecs: of.addressSpecs.items,
      platformLinks: of.platformLinks.items,
      routes: of.routes.items,
      operators: of.operators.items,
      hostname: name?.hostname,
      domain: name?.domain,
      namesBelowConfig: of.namesBelowConfig.items,
      platformAddresses: of.platformAddresses.items,
      nameservers: reuse(resolvers?.nameservers ?? [], last?.nameservers),
      searchDomains: reuse(resolvers?.searchDomains ?? [], last?.searchDomains),
      config: reuse(config, last?.config),
      services: delivered.has(of.services) ? of.services.items : undefined,
      meta: delivered.has(of.metaKeys) ? reuse(meta, last?.meta) : undefined,
      nodeIps: of.nodeIps.items[0],
      systemUuid: of.systemUuid.items[0],
    });
  }
}

/**
 * Talos sets up a network one resource at a time, and each Snapshot costs time in proportion to that network. So on a
 * large one the events of a burst are gathered for some milliseconds. The first event after a quiet spell never waits.
 */
function restAfter({ links, addressSpecs, routes }: Snapshot): number {
  const nodeLinks = links.filter(({ kind }) => kind === "" || kind === "vlan").length;
  const ms = Math.max(nodeLinks, addressSpecs.length) / 2 + routes.length / 20;
  return ms < LEAST_REST_MS ? 0 : Math.min(ms, LONGEST_REST_MS);
}

/** `last`, if its members are the very ones that `next` has. */
function reuse<T extends object>(next: T, last: T | undefined): T {
  if (last === undefined || Object.keys(next).length !== Object.keys(last).length) return next;
  for (const key in next) if (next[key] !== last[key]) return next;
  return last;
}
