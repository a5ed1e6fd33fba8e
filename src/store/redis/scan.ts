import type { Send } from "./commands.ts";
import { BATCH, MAX_VALUE_SIZE, RECORD_PREFIX, readRecord, type StampedRecord } from "./record.ts";

/** Works like MGET, but stops early at a size limit: Redis disconnects a subscriber whose reply passes 32 MB. */
const READ_SOME = `
local texts, size = {}, 0
for index, key in ipairs(KEYS) do
  texts[index] = redis.call("GET", key) or ""
  size = size + #texts[index]
  if size > ${MAX_VALUE_SIZE / 2} then break end
end
return texts`;

/** Calls `found` for every record that exists throughout the scan, in no order, and perhaps more than once. */
export async function scanRecords(send: Send, found: (record: StampedRecord) => void): Promise<void> {
  let cursor = "0";
  do {
    const page = await send("SCAN", cursor, "MATCH", `${RECORD_PREFIX}*`, "COUNT", String(BATCH));
    const [next, keys] = page as [string, string[]];
    while (keys.length > 0) {
      const texts = (await send("EVAL", READ_SOME, String(keys.length), ...keys)) as string[];
      keys.splice(0, texts.length);
      for (const record of texts.map(readRecord)) if (record) found(record);
    }
    cursor = next;
  } while (cursor !== "0");
}
