// A server that journals each call before it acts. Usage: main.mjs JOURNALS SERVER-AS-JSON
import { spawn } from "node:child_process";
import { openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { responder } from "./respond.mjs";

const [journals, json] = process.argv.slice(2);
const server = JSON.parse(json);

// Unbuffered: the kernel has each line before its effect, so a KILL loses nothing.
const journal = openSync(join(journals, `${server.name}.${process.pid}.${Date.now()}`), "a");
const note = (event, number = 0) => writeSync(journal, `${event} ${number}\n`);
const respond = responder(server, note);

process.on("exit", () => note("exit"));
process.on("SIGTERM", () => process.exit(0));
process.stdin.on("end", () => process.exit(0));

if (server.helper) {
  // The helper holds the pipes open, and only KILL ends it. The folder in its arguments marks it as part of this run.
  const helper = spawn("/bin/sh", ["-c", "kill -STOP $$", journals], { stdio: ["ignore", "inherit", "inherit"] });
  helper.unref();
}

if (server.http) {
  const { serveHttp } = await import("./http.mjs");
  process.stdin.resume();
  serveHttp(server, respond, note);
} else {
  const send = (message) => process.stdout.write(`${JSON.stringify(message)}\n`);
  createInterface({ input: process.stdin }).on("line", async (line) => {
    const request = JSON.parse(line);
    if (request.id !== undefined) send(await respond(request, send));
  });
}
