// Replaces the command that tsc has built with a bundle of it. Loading its modules one by one took a third of its
// start time and several megabytes. Lazy imports stay lazy. Packages stay external, except for `BUNDLED`.
import { readdirSync, readFileSync } from "node:fs";
import { copyFile, rm } from "node:fs/promises";
import { basename, isAbsolute, join } from "node:path";
import { build } from "rolldown";

/** `wrap` or `attach` needs these at every start. Only the command uses them, so they are devDependencies. */
const BUNDLED = ["commander", "compare-versions"];
/** Installed, OpenTelemetry's SDK is 25 MB, of which trace export uses a hundredth. Its API must stay the shared one. */
const isTracingSdk = (id) => /^@opentelemetry\/(?!api$)/.test(id);
const isBundled = (id) => BUNDLED.includes(id) || isTracingSdk(id) || id.startsWith(".") || isAbsolute(id);

await rm("dist/cli/chunks", { recursive: true, force: true });
await build({
  input: "src/cli/main.ts",
  platform: "node",
  external: (id, importer) => importer !== undefined && !isBundled(id),
  // Only ES modules can be bundled without their unused parts.
  resolve: { mainFields: ["module", "main"], conditionNames: ["module", "import", "node", "default"] },
  output: {
    dir: "dist/cli",
    chunkFileNames: "chunks/[name].js",
    // V8 keeps a module's source in memory, and at two bytes a character if any is outside Latin-1. Names are kept, so
    // that a stack trace can still be read.
    comments: false,
    charset: "ascii",
    minify: { compress: true, mangle: false, codegen: { removeWhitespace: true } },
    // All that `wrap` needs is one file. Resolving many makes Node's path code hot, and compiling that costs 6 MB.
    codeSplitting: { groups: [{ name: "core", test: /(commands[\\/]wrap|stdio[\\/]transport|managed-start)\.ts$/ }] },
  },
});
for (const name of BUNDLED) await copyFile(`node_modules/${name}/LICENSE`, `dist/cli/chunks/${name}.LICENSE`);
await copyFile("node_modules/@opentelemetry/core/LICENSE", "dist/cli/chunks/opentelemetry.LICENSE");

// The launcher for Windows is copied out of the package, so it holds the packages that it uses, and their licences.
await build({
  input: "src/adopt/windows/launcher-main.ts",
  platform: "node",
  output: { file: "dist/adopt/windows/launcher-main.js", comments: false, postFooter: licencesOf },
});

function licencesOf({ moduleIds }) {
  const folders = new Set(moduleIds.flatMap((id) => /^.*node_modules[\\/][^\\/]+/.exec(id) ?? []));
  const fileIn = (folder) =>
    join(
      folder,
      readdirSync(folder).find((name) => /^licen[sc]e/i.test(name)),
    );
  return [...folders].map((folder) => `/*! ${basename(folder)}\n${readFileSync(fileIn(folder), "utf8")}*/`).join("\n");
}
