import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { type Clock, systemClock } from "../../src/base/clock.ts";
import type { CommandLaunch } from "../../src/config/settings.ts";
import type { Fault } from "../../src/lifecycle/cause.ts";
import { Body } from "../../src/protocol/body.ts";
import { decodeObject } from "../../src/protocol/json.ts";
import { type Message, writeRequest } from "../../src/protocol/message.ts";
import { openStdio } from "../../src/transports/stdio/transport.ts";
import type { RequestFailure, TransportOptions } from "../../src/transports/transport.ts";
import { needsPosix } from "../support/posix.ts";

export const fixture = (name: string) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));

/** No timer ever fires, so whatever finishes on this clock has waited for none. */
export const frozenClock: Clock = { now: () => 0, date: () => 0, after: () => ({ cancel() {} }) };
/** Far longer than a test may take, so a test that passes has not waited it out. */
export const ENDLESS = 3_600_000;

export function shell(script: string) {
  needsPosix("a POSIX shell");
  return { command: "sh", args: ["-c", script] };
}

/** Writes an executable script, and returns its path. */
export function program(path: string, script: string, interpreter = "/bin/sh"): string {
  needsPosix("a POSIX shell");
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!${interpreter}\n${script}\n`, { mode: 0o755 });
  return path;
}

/** A transport to raw-server.mjs or another command, with a record of all that it reports. */
export function open(launch: Partial<CommandLaunch> = {}, options: Partial<TransportOptions> = {}) {
  const seen = {
    messages: [] as Message[],
    failures: new Map<number, RequestFailure>(),
    endings: [] as { fault: Fault; unsent: readonly number[]; messagesBefore: number }[],
    stderr: [] as string[],
    noise: [] as string[],
  };
  const transport = openStdio(
    {
      kind: "command",
      command: process.execPath,
      args: [fixture("raw-server.mjs")],
      env: {},
      baseEnv: { PATH: process.env.PATH ?? "" },
      cwd: undefined,
      ...launch,
    },
    { clock: systemClock, redact: (text) => text, maxMessageSize: 2 ** 24, closeTimeout: ENDLESS, ...options },
    {
      message: (message) => seen.messages.push(message),
      failed: (id, failure) => seen.failures.set(id, failure),
      ended: (fault, unsent) => seen.endings.push({ fault, unsent, messagesBefore: seen.messages.length }),
      requestProbe: () => expect.unreachable("a process never asks for a probe"),
      output: (source, line) => seen[source].push(line),
    },
  );
  onTestFinished(() => transport.close(false));

  let lastId = 0;
  function send(method: string, params: object = {}): number {
    transport.request(++lastId, writeRequest(lastId, method, Body.of(params)));
    return lastId;
  }
  async function answer(id: number) {
    const find = () => seen.messages.find((message) => message.kind === "response" && message.id === String(id));
    const response = await found(find);
    return decodeObject(response.kind === "response" ? response.result?.json : undefined);
  }
  return {
    ...seen,
    transport,
    pid: Number(transport.pid),
    send,
    answer,
    call: (method: string, params?: object) => answer(send(method, params)),
    ended: () => found(() => seen.endings[0]),
  };
}

export async function found<T>(find: () => T | undefined): Promise<T> {
  await expect.poll(find, { interval: 5 }).toBeDefined();
  return find() as T;
}

/** The first letter of the process's state in `ps`, or "" if there is no such process. */
export function stateOf(pid: number): string {
  needsPosix("ps");
  return spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" })
    .stdout.trim()
    .slice(0, 1);
}

export const isAlive = (pid: number) => !["", "Z"].includes(stateOf(pid));
