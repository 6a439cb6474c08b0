import { createReadStream } from "node:fs";
import { joinBytes } from "../media/bytes.ts";
import type { ReadAt } from "../media/volume.ts";
import { AgentError } from "../model/error.ts";
import { describeGzipFailure, describeSize } from "./decode.ts";
import { errorCode } from "./finding.ts";

const PIECE_BYTES = 64 * 1024;
const MAX_IMAGE_BYTES = 256 * 2 ** 20;
const MAX_DATA_BYTES = 32 * 2 ** 20;

/** Inflates a file into memory. Disk images are mostly zeros, which take no room. */
export async function inflateImage(path: string): Promise<ReadAt> {
  const zeros = Buffer.alloc(PIECE_BYTES);
  const pieces: { readonly offset: number; readonly bytes: Uint8Array }[] = [];
  let size = 0;
  let kept = 0;
  const gunzip = process.getBuiltinModule("node:zlib").createGunzip({ chunkSize: PIECE_BYTES });
  const file = createReadStream(path).on("error", (error) => gunzip.destroy(error));
  try {
    for await (const piece of file.pipe(gunzip) as AsyncIterable<Buffer>) {
      const isZeros = piece.equals(zeros.subarray(0, piece.length));
      pieces.push({ offset: size, bytes: isZeros ? zeros.subarray(0, piece.length) : piece });
      size += piece.length;
      if (!isZeros) kept += piece.length;
      if (size > MAX_IMAGE_BYTES || kept > MAX_DATA_BYTES) {
        const limit = describeSize(kept > MAX_DATA_BYTES ? MAX_DATA_BYTES : MAX_IMAGE_BYTES);
        throw new AgentError(
          "refused",
          `the gzip data expands past the limit of ${limit} for an image; unpack it first`,
        );
      }
    }
  } catch (error) {
    const code = errorCode(error);
    throw code?.startsWith("Z_") ? new AgentError("refused", describeGzipFailure(code)) : error;
  } finally {
    file.destroy();
  }
  return async (start, length) =>
    joinBytes(
      pieces
        .filter(({ offset, bytes }) => offset < start + length && offset + bytes.length > start)
        .map(({ offset, bytes }) => bytes.subarray(Math.max(start - offset, 0), start + length - offset)),
    );
}
