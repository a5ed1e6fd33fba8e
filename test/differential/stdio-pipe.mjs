// Stands in for a server's process: `stdio-pipe.mjs PORT` joins its stdio to the test, which records what arrives.
import { connect } from "node:net";

const socket = connect({ port: Number(process.argv[2]), host: "127.0.0.1", allowHalfOpen: true, noDelay: true });
let askedToEnd = false;
process.stdin.on("end", () => {
  askedToEnd = true;
});
process.stdin.pipe(socket).pipe(process.stdout, { end: false });
socket.on("error", () => process.exit(1));
socket.on("end", () => process.stdout.write("", () => process.exit(askedToEnd ? 0 : 1)));
