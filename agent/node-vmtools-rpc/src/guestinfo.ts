import { VmtoolsError } from "./error.ts";
import type { Reply, Requester } from "./rpci.ts";

/** A space would end the key and start the value. */
function fullKey(key: string): string {
  if (!/^[!-~]+$/.test(key)) throw new TypeError(`not a guestinfo key: ${JSON.stringify(key)}`);
  return `guestinfo.${key}`;
}

/** The host's reason is quoted only as far as it is plain words: it might echo a value. */
function refusal(action: string, reply: Reply): VmtoolsError {
  const reason = /^[A-Za-z ]*/.exec(reply.data.toString("latin1", 0, 60))?.[0].trim();
  return new VmtoolsError("refused", `the host refused to ${action}${reason ? `: ${reason}` : ""}`);
}

/** The value of `guestinfo.KEY`, or undefined if it is not set. */
export async function getGuestinfo(rpci: Requester, key: string, signal?: AbortSignal): Promise<Buffer | undefined> {
  const name = fullKey(key);
  const reply = await rpci.request(Buffer.from(`info-get ${name}`), signal);
  if (reply.ok) return reply.data;
  if (reply.data.includes("No value found")) return undefined;
  throw refusal(`read ${name}`, reply);
}

/** Sets `guestinfo.KEY`. A guest cannot delete a key. */
export async function setGuestinfo(rpci: Requester, key: string, value: string, signal?: AbortSignal): Promise<void> {
  const name = fullKey(key);
  if (value.includes("\0")) throw new TypeError(`the value for ${name} holds a NUL`);
  const reply = await rpci.request(`info-set ${name} ${value}`, signal);
  if (!reply.ok) throw refusal(`set ${name}`, reply);
}
