// Every relative link in the manual leads to a file, and every anchor to a heading. Outside addresses are not fetched.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

const root = new URL("../../", import.meta.url);
const docs = readdirSync(new URL("docs/", root), { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name.replaceAll("\\", "/")}`);

const prose = (page: URL) => readFileSync(page, "utf8").replace(/^ *```[\s\S]*?^ *```/gm, "");

function linksOf(page: URL): string[] {
  const withoutCode = prose(page).replace(/`[^`\n]*`/g, "");
  return [...withoutCode.matchAll(/\]\(([^)\s]+)\)/g)].map(([, link]) => link).filter((link) => !URL.canParse(link));
}

/** As GitHub makes them. */
function anchorsOf(page: URL): string[] {
  return [...prose(page).matchAll(/^#+ (.+)/gm)].map(([, heading]) => {
    const words = heading.toLowerCase().replace(/[^\p{L}\p{N}_ -]/gu, "");
    return `#${words.replaceAll(" ", "-")}`;
  });
}

const resolves = (target: URL) => existsSync(target) && (target.hash === "" || anchorsOf(target).includes(target.hash));

test.each(["README.md", "CONTRIBUTING.md", "SECURITY.md", ...docs])("the links of %s resolve", (name) => {
  const page = new URL(name, root);
  expect(linksOf(page).filter((link) => !resolves(new URL(link, page)))).toEqual([]);
});

test("every page that the source names exists", () => {
  const sources = ["src/", "web/"]
    .flatMap((folder) => readdirSync(new URL(folder, root), { recursive: true }).map((name) => `${folder}${name}`))
    .filter((name) => /\.(tsx?|html)$/.test(name));
  const named = sources.flatMap((source) => {
    const pages = readFileSync(new URL(source, root), "utf8").match(/\bdocs\/[\w/-]+\.md(#[\w-]+)?/g) ?? [];
    return pages.map((page) => ({ source, page }));
  });
  expect(named).not.toEqual([]);
  expect(named.filter(({ page }) => !resolves(new URL(page, root)))).toEqual([]);
});

test("the README links to every page", () => {
  const linked = linksOf(new URL("README.md", root));
  expect(docs.filter((name) => !linked.includes(name))).toEqual([]);
});
