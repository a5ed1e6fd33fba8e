// Valkey 9.0 and 9.1 corrupt a message of 16 KB or more that goes to the connection that published it, and its text is
// then read as a command's reply. So messages are sent in pieces, which one script publishes atomically.

const PIECE_BYTES = 16_000;
const [MORE, LAST] = ["+", "="];
/** Redis disconnects a subscriber that is sent more than this at once. */
const MAX_MESSAGE_LENGTH = 32 * 1024 * 1024;

/** Lua that defines `announce(channel, text)`. It never cuts within a UTF-8 character. */
export const ANNOUNCE = `
local function announce(channel, text)
  local from = 1
  while from + ${PIECE_BYTES} <= #text do
    local cut = from + ${PIECE_BYTES}
    while math.floor(string.byte(text, cut) / 64) == 2 do cut = cut - 1 end
    redis.call("PUBLISH", channel, "${MORE}" .. string.sub(text, from, cut - 1))
    from = cut
  end
  redis.call("PUBLISH", channel, "${LAST}" .. string.sub(text, from))
end`;

/** The command that publishes one message. */
export function publishCommand(channel: string, topic: string, text: string): string[] {
  return ["EVAL", `${ANNOUNCE}\nannounce(ARGV[1], ARGV[2])`, "0", channel, `${topic} ${text}`];
}

/** Returns one subscription's listener, which puts the pieces together again. */
export function messageReader(onMessage: (topic: string, text: string) => void): (piece: string) => void {
  let message = "";
  return (piece) => {
    if (message.length < MAX_MESSAGE_LENGTH) message += piece.slice(1);
    if (piece.startsWith(MORE)) return;
    const whole = message;
    message = "";
    const gap = whole.indexOf(" ");
    onMessage(whole.slice(0, gap), whole.slice(gap + 1));
  };
}
