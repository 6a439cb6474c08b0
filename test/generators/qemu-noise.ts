import fc from "fast-check";

// Input for the QEMU stream, with a byte in each character. It names no command that changes anything.

const REQUESTS = [
  '{"execute":"guest-ping"}',
  '{"execute":"guest-sync","arguments":{"id":31},"id":42}\r\n',
  '{"execute": "guest-sync", "arguments": {"id": -120}}\n',
  '{"arguments":{"id":9007199254740993},"execute":"guest-sync-delimited"}\n',
  `{'execute':'guest-ping','id':[true,null,"a\\n\\u00e9\\ud83d\\ude00\xc3\xa9",10]}`,
];
const PIECES = [
  ..."{}[]:,\"'\\ \n\t\r\0\x01\x7f\xfe\xff\xc3\xa9-+.eE019%/#axZ_",
  ...String.raw`true null \u \u0000 \ud83d \ude00 \uffff \u12 "id" "id":7, 18446744073709551616`.split(" "),
];

const piece = fc.constantFrom(...PIECES);
const edit = fc.record({ at: fc.nat(80), cut: fc.nat(3), put: fc.option(piece, { nil: "" }) });
const damaged = fc
  .tuple(fc.constantFrom(...REQUESTS), fc.array(edit, { maxLength: 3 }))
  .map(([request, edits]) =>
    edits.reduce((text, { at, cut, put }) => text.slice(0, at) + put + text.slice(at + cut), request),
  );

/** Good requests, damaged ones and loose scraps, run together. */
export const noise = fc.array(fc.oneof(damaged, piece), { minLength: 1, maxLength: 6 }).map((parts) => parts.join(""));
