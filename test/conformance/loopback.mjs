// Preloaded into the suite, whose mock servers call `listen(0)` and so would accept connections on every interface.
import dns from "node:dns";
import { Server } from "node:net";

const host = "127.0.0.1";
const listen = Server.prototype.listen;

Server.prototype.listen = function listenOnLoopback(port, ...rest) {
  if (typeof port !== "number") throw new TypeError("Only listen(port) can be confined to loopback.");
  return listenAtOnce(
    this,
    port,
    rest.filter((argument) => typeof argument === "function"),
  );
};

// Given a host, `listen` binds after a lookup, but the mocks read `address()` on their next line.
function listenAtOnce(server, port, callbacks) {
  const { lookup } = dns;
  dns.lookup = (_host, options, done) =>
    options.all ? done(null, [{ address: host, family: 4 }]) : (done ?? options)(null, host, 4);
  try {
    return listen.call(server, port, host, ...callbacks);
  } finally {
    dns.lookup = lookup;
  }
}
