import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { scratchFolder } from "../support/scratch.ts";
import { startUpkeep } from "../support/upkeep.ts";
import { pathTo, read, run } from "./support.ts";

const promtool = (args: string[], input?: string) => run("promtool", "prometheus", args, input);
const example = { command: process.execPath, args: [pathTo("examples/server.mjs")] };

test("the alert rules fire for each fault, and not for a healthy fleet", () => {
  expect(promtool(["check", "rules", pathTo("deploy/alerts.yml")])).toMatchObject({ status: 0 });
  const { status, output } = promtool(["test", "rules", pathTo("test/deploy/alerts.test.yml")]);
  expect(status, output).toBe(0);
});

test("upkeep has every metric that the rules use, in a form that promtool accepts", async () => {
  const upkeep = await startUpkeep({ audit: "log", mcpServers: { example } });
  await upkeep.reaches("example", "ready");
  const scrape = await (await fetch(`${upkeep.url}/metrics`, { headers: upkeep.headers })).text();
  expect(promtool(["check", "metrics"], scrape)).toEqual({ status: 0, output: "" });
  for (const metric of read("deploy/alerts.yml").match(/upkeep_\w+/g)) expect(scrape).toContain(`# TYPE ${metric} `);
});

test("systemd accepts the unit, in which one server's OOM kill stops no other", () => {
  const verdict = run("systemd-analyze", "systemd", ["verify", pathTo("deploy/upkeep.service")]);
  expect(verdict).toEqual({ status: 0, output: "" });
  expect(read("deploy/upkeep.service")).toMatch(/^OOMPolicy=continue$/m);
});

/** Writes a ConfigMap as the kubelet does: into a new folder, to which it then turns a link. */
function mountConfig(volume: string, revision: number, config: object) {
  mkdirSync(join(volume, `..${revision}`));
  writeFileSync(join(volume, `..${revision}`, "config.json"), JSON.stringify(config));
  symlinkSync(`..${revision}`, join(volume, "..data_tmp"));
  renameSync(join(volume, "..data_tmp"), join(volume, "..data"));
  if (revision === 1) symlinkSync("..data/config.json", join(volume, "config.json"));
  else rmSync(join(volume, `..${revision - 1}`), { recursive: true });
}

test("the manifests' config passes their probes, and each change of the ConfigMap is applied", async () => {
  const [configMap, deployment] = parseAllDocuments(read("deploy/kubernetes.yaml")).map((each) => each.toJS());
  const config = { ...JSON.parse(configMap.data["config.json"]), store: undefined };
  const volume = scratchFolder();
  mountConfig(volume, 1, config);
  const upkeep = await startUpkeep(join(volume, "config.json"));

  const [{ readinessProbe, livenessProbe }] = deployment.spec.template.spec.containers;
  for (const { httpGet } of [readinessProbe, livenessProbe])
    await expect.poll(async () => (await fetch(upkeep.url + httpGet.path)).status).toBe(200);

  for (const revision of [2, 3]) {
    mountConfig(volume, revision, { ...config, mcpServers: { [`added-${revision}`]: example } });
    await upkeep.reaches(`added-${revision}`, "ready");
  }
});
