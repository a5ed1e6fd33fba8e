import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { holdsData } from "../../src/installs/files.ts";
import { machineWith } from "./machine.ts";
import { startRegistry } from "./registry.ts";

const notesOf = ({ file }) => join(dirname(file), "notes.txt");
const installOf = ({ file }) => file.slice(0, file.indexOf("_npx") - 1);
/** The package ships this one. */
const stateOf = ({ file }) => join(dirname(file), "state.json");

test("an install outlasts settings that can't change it, and its data outlasts those that can", async () => {
  const { connect, wrap, launcher, cli, root, cwd } = await machineWith("npm");
  async function once(options) {
    const window = wrap(options);
    const seen = await window.about();
    await window.close();
    return seen;
  }
  const direct = await connect(launcher).about();
  for (const file of [notesOf(direct), stateOf(direct)]) writeFileSync(file, "from npx");
  // Having seen the new file, npx writes its own list of packages again.
  await connect(launcher).about();
  const first = await once();
  expect(await holdsData(installOf(first))).toBe(true);
  writeFileSync(notesOf(first), "from the first install");

  appendFileSync(join(root, ".npmrc"), "\nfund = false\ninit.author.name=A");
  expect(await cli("update")).toMatchObject({ code: 0, stdout: expect.stringContaining("1.0.0 is the newest") });
  writeFileSync(join(cwd, "package.json"), "{}");
  writeFileSync(join(cwd, ".npmrc"), "save-exact=true");
  expect((await once({ env: { NPM_CONFIG_FETCH_RETRIES: "3" } })).file).toBe(first.file);

  appendFileSync(join(root, ".npmrc"), "\nlegacy-peer-deps=true");
  const second = await once();
  expect(second.file).not.toBe(first.file);
  expect(readFileSync(notesOf(second), "utf8")).toBe("from the first install");
  expect(readFileSync(stateOf(second), "utf8")).toBe("from npx");
  writeFileSync(notesOf(second), "from the second install");

  appendFileSync(join(root, ".npmrc"), "\nignore-scripts=true");
  expect(await cli("update")).toMatchObject({ code: 1, stdout: expect.stringContaining("upkeep restart demo") });
  expect(readFileSync(notesOf(await once()), "utf8")).toBe("from the second install");
  const other = await startRegistry("npm");
  other.publish("demo", "1.0.0", "another package");
  const namesake = await once({ words: ["npx", "-y", "--registry", other.url, "demo@latest"] });
  expect(() => readFileSync(notesOf(namesake))).toThrow("ENOENT");
  // The launcher keeps a copy for each spec.
  const pinned = await once({ words: ["npx", "-y", "demo@1.0.0"] });
  expect(() => readFileSync(notesOf(pinned))).toThrow("ENOENT");
});

test("a server's data follows it to a mirror that gives another kind of hash", async () => {
  const { connect, launcher, wrap, registry } = await machineWith("npm");
  await connect(launcher).about();
  const window = wrap();
  const first = await window.about();
  expect(await holdsData(installOf(first))).toBe(false);
  writeFileSync(notesOf(first), "kept");
  await window.close();

  const mirror = await startRegistry("npm", { mirrors: registry, hash: "sha1" });
  const second = await wrap({ words: ["npx", "-y", "--registry", mirror.url, "demo@latest"] }).about();
  expect(second.file).not.toBe(first.file);
  expect(readFileSync(notesOf(second), "utf8")).toBe("kept");
});
