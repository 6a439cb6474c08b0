import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import type { TestContext } from "node:test";

/** Serves `pages` by path on a free loopback port until the test ends. Any other path gets a 404. */
export async function startSeedServer(
  t: Pick<TestContext, "after">,
  pages: Record<string, string | Uint8Array | RequestListener>,
  tls?: { readonly certificate: string; readonly key: string },
) {
  const requests: IncomingMessage[] = [];
  const serve: RequestListener = (request, response) => {
    requests.push(request);
    const page = pages[request.url ?? ""];
    if (typeof page === "function") page(request, response);
    else response.writeHead(page === undefined ? 404 : 200).end(page);
  };
  const server = tls ? createTlsServer({ cert: tls.certificate, key: tls.key }, serve) : createServer(serve);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { origin: `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}
