/** How far a number has got: `-`, `0`, `12`, `12.`, `12.5`, `12.5e`, `12.5e-`, `12.5e-3`. */
export type NumberPart = "sign" | "zero" | "whole" | "point" | "fraction" | "e" | "eSign" | "exponent";

/**
 * The part that `byte` leads to, `end` if the number stops before it, or `stray` if it can neither go on nor stop.
 * qemu-ga drops the whole request at a stray byte, so this decides where the next one begins.
 */
export function afterByte(part: NumberPart, byte: string): NumberPart | "end" | "stray" {
  const isDigit = byte >= "0" && byte <= "9";
  const isE = byte === "e" || byte === "E";
  switch (part) {
    case "sign":
      return byte === "0" ? "zero" : isDigit ? "whole" : "stray";
    case "zero":
      return isDigit ? "stray" : byte === "." ? "point" : "end";
    case "whole":
      return isDigit ? "whole" : byte === "." ? "point" : isE ? "e" : "end";
    case "point":
      return isDigit ? "fraction" : "stray";
    case "fraction":
      return isDigit ? "fraction" : isE ? "e" : "end";
    case "e":
      return isDigit ? "exponent" : byte === "+" || byte === "-" ? "eSign" : "stray";
    case "eSign":
      return isDigit ? "exponent" : "stray";
    case "exponent":
      return isDigit ? "exponent" : "end";
  }
}
