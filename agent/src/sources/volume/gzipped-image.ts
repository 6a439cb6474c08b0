import type { Readable } from "node:stream";
import { AgentError, errorCode } from "../../model/error.ts";
import { describeGzipFailure, describeSize } from "../decode.ts";
import type { ReadAt } from "./image/volume.ts";

const PAGE_BYTES = 64 * 1024;
const MAX_IMAGE_BYTES = 256 * 2 ** 20;
const MAX_DATA_BYTES = 32 * 2 ** 20;

/** Inflates a file into memory. Disk images are mostly zeros, which take no room. */
export async function inflateImage(file: Readable): Promise<ReadAt> {
  const zeros = Buffer.alloc(PAGE_BYTES);
  const pages = new Map<number, Buffer>();
  let size = 0;
  const gunzip = process.getBuiltinModule("node:zlib").createGunzip({ chunkSize: PAGE_BYTES });
  file.on("error", (error) => gunzip.destroy(error));
  try {
    for await (const piece of file.pipe(gunzip) as AsyncIterable<Buffer>) {
      for (const { index, inPage, from, to } of spans(size, piece.length)) {
        if (piece.subarray(from, to).equals(zeros.subarray(from, to))) continue;
        const page = pages.get(index) ?? Buffer.alloc(PAGE_BYTES);
        piece.copy(page, inPage, from, to);
        pages.set(index, page);
      }
      size += piece.length;
      if (size > MAX_IMAGE_BYTES) throw pastLimit(MAX_IMAGE_BYTES);
      if (pages.size * PAGE_BYTES > MAX_DATA_BYTES) throw pastLimit(MAX_DATA_BYTES);
    }
  } catch (error) {
    const code = errorCode(error);
    throw code?.startsWith("Z_") ? new AgentError("refused", describeGzipFailure(code)) : error;
  } finally {
    file.destroy();
  }
  return async (offset, length) => {
    const bytes = Buffer.alloc(Math.max(Math.min(length, size - offset), 0));
    for (const { index, inPage, from } of spans(offset, bytes.length)) pages.get(index)?.copy(bytes, from, inPage);
    return bytes;
  };
}

/** Cuts a range of the image at the page boundaries. `from` and `to` count from the range's start. */
function* spans(offset: number, length: number) {
  for (let from = 0; from < length; ) {
    const inPage = (offset + from) % PAGE_BYTES;
    const to = Math.min(from + PAGE_BYTES - inPage, length);
    yield { index: Math.floor((offset + from) / PAGE_BYTES), inPage, from, to };
    from = to;
  }
}

function pastLimit(limit: number): AgentError {
  const reason = `the gzip data expands past the limit of ${describeSize(limit)} for an image; unpack it first`;
  return new AgentError("refused", reason);
}
