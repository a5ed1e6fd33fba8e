import { expect, test } from "vitest";
import { oneLine, printable } from "../../src/base/text.ts";

test.each([
  ["text between a colour and a later bell", "\x1b[31mdisk full\x1b[0m, sorry\x07!", "disk full, sorry!"],
  ["a word between a colour and a bell", "\x1b[31mfailed\x07", "failed"],
  ["a window title", "a\x1b]0;title\x07b", "ab"],
  ["a link", "\x1b]8;;http://localhost/\x1b\\label\x1b]8;;\x1b\\", "label"],
  ["a title that never ends", "\x1b]0;one\ntwo\x07", "0;one\ntwo"],
  ["cursor moves", "\x1b[2J\x1b[?25l\x1b(B\x9b1Atext\r", "text"],
  ["a reversal, tabs and newlines", "a\u202eb\tc\né", "ab\tc\né"],
])("printable keeps only the text of %s", (_, text, shown) => {
  expect(printable(text)).toBe(shown);
});

test("oneLine folds white space and marks a cut", () => {
  expect(oneLine(" one\n\ttwo three", 10)).toBe("one two t…");
});
