/** A flag for compression, and the length of what follows. */
const HEADER_BYTES = 5;
/** The chunks of a large message are garbage as soon as they are copied, but too few objects for V8 to notice. */
const COLLECT_EVERY = 2 * 1024 * 1024;

/**
 * Cuts a gRPC stream into messages, each with its header. build/bundle.ts puts it in the place of grpc-js's class of this
 * name, which holds a message twice and keeps one copy until the next comes. For the watch on the machine config, that
 * is four times the config's size for as long as the node runs.
 */
export class StreamDecoder {
  readonly #mostBytes: number;
  readonly #header = Buffer.alloc(HEADER_BYTES);
  /** What is being filled: the header, and then the whole message. */
  #target = this.#header;
  #filled = 0;
  #uncollected = 0;

  /** -1 sets no limit. */
  constructor(mostBytes: number) {
    this.#mostBytes = mostBytes;
  }

  /** Returns the messages that `chunk` completes. */
  write(chunk: Buffer): Buffer[] {
    const messages: Buffer[] = [];
    for (let at = 0; at < chunk.length; ) {
      const copied = chunk.copy(this.#target, this.#filled, at);
      at += copied;
      this.#filled += copied;
      if (this.#target === this.#header && this.#filled === HEADER_BYTES) this.#startMessage();
      if (this.#filled < this.#target.length) continue;
      messages.push(this.#target);
      this.#target = this.#header;
      this.#filled = 0;
    }
    this.#uncollected = messages.length > 0 ? 0 : this.#uncollected + chunk.length;
    if (this.#uncollected >= COLLECT_EVERY) {
      this.#uncollected = 0;
      void globalThis.gc?.({ type: "minor" });
    }
    return messages;
  }

  #startMessage(): void {
    const length = this.#header.readUInt32BE(1);
    if (this.#mostBytes !== -1 && length > this.#mostBytes) throw new RangeError(`a message of ${length} bytes`);
    this.#target = Buffer.allocUnsafe(HEADER_BYTES + length);
    this.#header.copy(this.#target);
  }
}
