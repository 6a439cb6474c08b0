/** The gRPC status codes that the agent tells apart. */
export const Code = {
  cancelled: 1,
  unknown: 2,
  invalidArgument: 3,
  deadlineExceeded: 4,
  notFound: 5,
  permissionDenied: 7,
  resourceExhausted: 8,
  failedPrecondition: 9,
  aborted: 10,
  unimplemented: 12,
  unavailable: 14,
  unauthenticated: 16,
} as const;

/** A call that ended with a status other than OK. */
export class RpcError extends Error {
  readonly code: number;
  // Private, so that printing the error cannot show it: Talos quotes config values and whole diffs here.
  readonly #details: string;

  constructor(code: number, details = "") {
    super(`gRPC status ${code}`);
    this.name = "RpcError";
    this.code = code;
    this.#details = details;
  }

  mentions(pattern: RegExp): boolean {
    return pattern.test(this.#details);
  }
}

export interface CallListener {
  message(bytes: Uint8Array): void;
  /** Comes last, once, and never before `call` has returned. */
  end(error?: RpcError): void;
}

/** One gRPC connection. On the wire a unary call is a stream of one message, so one method serves both. */
export interface Connection {
  /** Returns a function that cancels the call, after which the listener hears nothing. */
  call(path: string, request: Uint8Array, listener: CallListener): () => void;
  close(): void;
}

/** The ways to reach Talos. Each returns at once; a failure to connect ends the calls as `unavailable`. */
export interface Transport {
  socket(): Connection;
  /** The TLS listener of maintenance mode, at `host:port`. */
  maintenance(address: string): Connection;
}
