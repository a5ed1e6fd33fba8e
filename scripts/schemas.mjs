// Writes schema/ from the modules that tsc has built.
import { mkdirSync, writeFileSync } from "node:fs";
import { openApiDocument } from "../dist/admin/openapi/document.js";
import { configSchema } from "./config-schema.mjs";

const write = (name, json) => writeFileSync(`schema/${name}`, `${JSON.stringify(json, null, 2)}\n`);

mkdirSync("schema", { recursive: true });
write("config.schema.json", configSchema());
write("openapi.json", openApiDocument());
