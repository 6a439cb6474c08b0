/** Shell-style matching of a whole name: `*`, `?`, `[a-c]` and `[!a-c]`. The cost is at most pattern times text. */
export function matchesGlob(pattern: string, text: string): boolean {
  const tokens = pattern.match(/\[[!^]?\]?[^\]]*\]|./gs) ?? [];
  let token = 0;
  let at = 0;
  let star = -1;
  let starAt = 0;
  while (at < text.length) {
    const current = tokens[token];
    if (current === "*") {
      star = token++;
      starAt = at;
    } else if (current !== undefined && matchesCharacter(current, text.charAt(at))) {
      token++;
      at++;
    } else if (star >= 0) {
      token = star + 1;
      at = ++starAt;
    } else {
      return false;
    }
  }
  return tokens.slice(token).every((rest) => rest === "*");
}

/** Matching as in Talos's selectors, which know `*` alone. */
export function matchesStars(pattern: string, text: string): boolean {
  if (!pattern.includes("*")) return pattern === text;
  return matchesGlob(pattern.replace(/[?[]/g, "[$&]"), text);
}

function matchesCharacter(token: string, character: string): boolean {
  if (token.length === 1) return token === "?" || token === character;
  const negated = /^\[[!^]/.test(token);
  const ranges = token.slice(negated ? 2 : 1, -1).match(/.-.|./gs) ?? [];
  return negated !== ranges.some((range) => range.charAt(0) <= character && character <= range.slice(-1));
}
