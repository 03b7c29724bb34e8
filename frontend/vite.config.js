import { readdirSync } from "node:fs";
import { defineConfig } from "vite";
import { compression } from "vite-plugin-compression2";

// Each src/pages/NAME.ts becomes NAME.js and NAME.css. ENTRY=NAME rebuilds that page alone.
const only = process.env.ENTRY;
const pages = readdirSync("src/pages")
  .filter((file) => file.endsWith(".ts"))
  .map((file) => file.slice(0, -3))
  .filter((name) => !only || name === only);

export default defineConfig({
  base: "./",
  plugins: [compression({ algorithms: ["gzip"] })],
  build: {
    outDir: "../annotate/static/built",
    emptyOutDir: !only,
    rollupOptions: {
      input: Object.fromEntries(pages.map((name) => [name, `src/pages/${name}.ts`])),
      output: { entryFileNames: "[name].js", chunkFileNames: "shared-[hash].js", assetFileNames: "[name][extname]" },
      // htmx holds an eval, which our configuration and content security policy both switch off.
      checks: { eval: false },
    },
  },
});
