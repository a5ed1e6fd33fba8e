// Holds a connection to the test for as long as this process lives. Unlike a pid, that can't pass to another process.
import { connect } from "node:net";

export function witness(role) {
  const socket = connect(process.env.WITNESS_PIPE);
  socket.write(role);
  socket.on("data", (data) => socket.write(data));
  return socket.on("error", () => {}).on("close", () => process.exit());
}
