/** The parts of XDR (RFC 4506) that NicInfo needs. */
export class XdrWriter {
  #buffer = Buffer.alloc(1024);
  #length = 0;

  number(value: number): void {
    const at = this.#reserve(4);
    this.#buffer.writeUInt32BE(value, at);
  }

  /** Opaque data or a string: its length, then its bytes padded to a multiple of four. */
  bytes(value: Uint8Array | string): void {
    const data = typeof value === "string" ? Buffer.from(value) : value;
    this.number(data.length);
    const at = this.#reserve(data.length + (-data.length & 3));
    this.#buffer.set(data, at);
  }

  /** A C array of `size` characters, each of which takes a whole word. */
  characters(text: string, size: number): void {
    for (let index = 0; index < size; index++) this.number(index < text.length ? text.charCodeAt(index) : 0);
  }

  optional<T>(value: T | undefined, write: (value: T) => void): void {
    this.number(value === undefined ? 0 : 1);
    if (value !== undefined) write(value);
  }

  list<T>(items: readonly T[], write: (item: T) => void): void {
    this.number(items.length);
    for (const item of items) write(item);
  }

  finish(): Buffer {
    return this.#buffer.subarray(0, this.#length);
  }

  #reserve(count: number): number {
    const at = this.#length;
    this.#length += count;
    if (this.#length > this.#buffer.length) this.#buffer = Buffer.concat([this.#buffer], this.#length * 2);
    return at;
  }
}
