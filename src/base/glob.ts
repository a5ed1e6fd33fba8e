/**
 * `*` is any run of characters and `?` any one. Names are not paths, so nothing else is special.
 *
 * After a mismatch only the latest star takes one more character, since whatever an earlier star could take, the latest
 * can take too. So the time is linear in the name, where a regular expression's grows by a power with each star.
 */
export function matchesGlob(name: string, glob: string): boolean {
  let inName = 0;
  let inGlob = 0;
  let star = -1;
  let starEnd = 0;
  while (inName < name.length) {
    if (glob[inGlob] === "*") {
      star = inGlob++;
      starEnd = inName;
    } else if (glob[inGlob] === "?" || glob[inGlob] === name[inName]) {
      inGlob++;
      inName++;
    } else if (star >= 0) {
      inGlob = star + 1;
      inName = ++starEnd;
    } else {
      return false;
    }
  }
  while (glob[inGlob] === "*") inGlob++;
  return inGlob === glob.length;
}
