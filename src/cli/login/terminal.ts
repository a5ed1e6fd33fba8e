import type { LoginPrompt } from "../../auth/oauth/login-prompt.ts";
import { oneLine } from "../../base/text.ts";
import { LineSplitter } from "../../protocol/lines.ts";
import { printNote, warn } from "../view/print.ts";
import { browserCommand, launchBrowser } from "./browser.ts";

const MAX_ADDRESS_SIZE = 65_536;
const NOT_THE_ANSWER = "That is not the answer to this login. Paste the whole address, with its code and state.";

/** Prompts the user at this terminal. All output goes to stderr. */
export function terminalPrompt(mayOpenBrowser: boolean): LoginPrompt {
  return {
    openUrl(url, take, hasDeviceFlow) {
      const command = mayOpenBrowser ? browserCommand(url, process.env, process.platform) : undefined;
      printNote(`${command ? "Opening your browser at" : "To log in, open this in any browser"}:\n\n  ${url.href}\n`);
      printNote("On another machine the browser ends at a page that can't be loaded. Paste that page's address here.");
      if (hasDeviceFlow && !command) printNote("Or run this again with --device, to enter a short code instead.");
      if (command) launchBrowser(command, () => warn("The browser did not open. Open the address yourself."));
      return readLines((line) => line === "" || take(line) || printNote(NOT_THE_ANSWER));
    },
    enterCode(url, code) {
      printNote(`To log in, open ${url.href} on any device, and enter the code ${oneLine(code)}`);
    },
    note: (text) => printNote(oneLine(text, 1_000)),
  };
}

/** Returns a function that stops reading. The login outlasts the end of stdin, since the browser may still redirect. */
function readLines(onLine: (line: string) => void): () => void {
  const lines = new LineSplitter(MAX_ADDRESS_SIZE, {
    line: (line) => onLine(line.toString().trim()),
    overflow: () => printNote(NOT_THE_ANSWER),
    overflowEnd() {},
  });
  const onData = (chunk: Buffer) => lines.push(chunk);
  const onEnd = () => lines.push(Buffer.from("\n"));
  const { stdin } = process;
  stdin
    .on("data", onData)
    .on("end", onEnd)
    .on("error", () => {});
  stdin.resume();
  // Stdin stays open, since the login may ask a second time.
  return () => void stdin.off("data", onData).off("end", onEnd).pause();
}
