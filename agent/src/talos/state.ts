import { type CallContext, stream } from "./call.ts";
import { cosi } from "./gen/proto.js";
import type { Kind } from "./resources.ts";
import { Code, RpcError } from "./transport.ts";

export type Event = cosi.Event.$Properties;
export const EventType = cosi.EventType;

/** All resources of a kind, as of one moment. A malformed one makes it reject. */
export async function list<T>(context: CallContext, kind: Kind<T>): Promise<T[]> {
  const items: T[] = [];
  await stream(context, "/cosi.resource.State/List", cosi.ListRequest.encode(kind).finish(), (bytes) => {
    const item = kind.read(cosi.ListResponse.decode(bytes).resource ?? {});
    if (item !== undefined) items.push(item);
    return false;
  });
  return items;
}

/** Passes on the contents, BOOTSTRAPPED and then each change. It ends only by rejecting. */
export async function watch(
  context: CallContext,
  kind: Kind<unknown>,
  onEvent: (event: Event) => void,
): Promise<never> {
  await openWatch(context, kind, { bootstrapContents: true, aggregated: !kind.isLarge }, (events, cancelDeadline) => {
    for (const event of events) {
      if (event.eventType === EventType.BOOTSTRAPPED) cancelDeadline();
      onEvent(event);
    }
    return false;
  });
  throw new RpcError(Code.aborted);
}

/** The latest events of a kind that has had some: `count` of them, or all that Talos still has. */
export async function tail(context: CallContext, kind: Kind<unknown>, count: number): Promise<readonly Event[]> {
  let past: readonly Event[] = [];
  // Nothing marks the end of the past events, but an aggregated watch sends them in one message.
  await openWatch(context, kind, { tailEvents: count, aggregated: true }, (events) => {
    past = events;
    return events.length > 0;
  });
  if (past.length === 0) throw new RpcError(Code.aborted);
  return past;
}

function openWatch(
  context: CallContext,
  { namespace, type }: Kind<unknown>,
  options: cosi.WatchOptions.$Properties,
  onEvents: (events: readonly Event[], cancelDeadline: () => void) => boolean,
): Promise<void> {
  const request = cosi.WatchRequest.encode({ namespace, type, apiVersion: 1, options });
  return stream(context, "/cosi.resource.State/Watch", request.finish(), (bytes, cancelDeadline) => {
    const events = cosi.WatchResponse.decode(bytes).event;
    if (events.some(({ eventType }) => eventType === EventType.ERRORED)) throw new RpcError(Code.aborted);
    return onEvents(events, cancelDeadline);
  });
}
