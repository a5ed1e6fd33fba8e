import { defineConfig } from "vite";

export default defineConfig({
  // URLs are relative, so that a proxy can put upkeep under a path.
  base: "./",
  logLevel: "warn",
  build: {
    outDir: "../dist/web",
    emptyOutDir: true,
    license: { fileName: "LICENSES.md" },
    assetsInlineLimit: 0,
    modulePreload: false,
    reportCompressedSize: false,
    // The page shares a few pure functions with the command, from files whose other functions need Node.
    rolldownOptions: { external: [/^node:/], treeshake: { moduleSideEffects: "no-external" } },
  },
});
