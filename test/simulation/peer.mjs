const TOOLS = [
  { name: "read", annotations: { readOnlyHint: true } },
  { name: "put", annotations: { idempotentHint: true } },
  { name: "write" },
].map((tool) => ({ ...tool, inputSchema: { type: "object" } }));

const CAPABILITIES = { tools: { listChanged: true } };
const UNKNOWN_METHOD = { error: { code: -32601, message: "Method not found" } };
export const INVALID_REQUEST = { error: { code: -32600, message: "Invalid request" } };
const UNKNOWN_FIELD = { error: { code: -32602, message: "Unknown field" } };

/** The MCP behaviour of a fake server on one connection. */
export class Peer {
  /** When a single-threaded server is next free, in waking time. */
  #busyUntil = 0;
  #answeredAt = 0;
  #backend;
  #connection;
  #awaited = new Map();

  constructor(backend, connection) {
    this.#backend = backend;
    this.#connection = connection;
  }

  /** `send` takes the messages that belong to this request. */
  request({ id, method, params, sentAt }, call, send) {
    const reply = (answer) => {
      if (!answer) return;
      this.#answeredAt = this.#backend.world.now;
      send({ id, ...answer });
    };
    if (call) this.#callTool(call, params, send, reply);
    else this.#work(0, () => reply(this.#answerTo(method, params, sentAt)));
  }

  /** The server works outside any call, as when it builds an index, and answers nothing meanwhile. */
  index(workMs) {
    const { world, behaviour, settings } = this.#backend;
    const connection = this.#connection;
    const busyUntil = Math.max(this.#busyUntil, world.awake) + workMs;
    const silentMs = busyUntil - world.awake + (world.now - this.#answeredAt);
    this.#busyUntil = busyUntil;
    connection.process.burnCpu(busyUntil - world.awake);
    connection.act(busyUntil - world.awake, () => {});
    connection.mayBeEvicted ||= behaviour.systemReports === "never" || silentMs > settings.callTimeout;
  }

  /** Takes a notification, or the response to a server request. Like many real servers, it ignores cancellations. */
  posted({ id, method }) {
    if (method !== undefined) return;
    this.#awaited.get(id)?.();
    this.#awaited.delete(id);
  }

  #answerTo(method, params, sentAt) {
    const { era, onOtherEra, strict, onPing } = this.#backend.behaviour;
    if (method === "tools/list") return { result: { tools: TOOLS } };
    if (era === "modern") {
      if (method === "subscriptions/listen") return undefined;
      const discovery = { supportedVersions: ["2026-07-28"], capabilities: CAPABILITIES };
      if (method === "server/discover") return { result: discovery };
      return this.#react(method === "initialize" ? onOtherEra : "refuse");
    }
    if (method === "initialize" && strict && params.capabilities.sampling?.tools) return UNKNOWN_FIELD;
    if (method === "initialize") return { result: { protocolVersion: "2025-11-25", capabilities: CAPABILITIES } };
    return this.#react(method === "ping" ? onPing : onOtherEra, { sentAt });
  }

  #react(reaction, request) {
    if (reaction === "exit") this.#connection.exit(1, request);
    return { answer: { result: {} }, refuse: UNKNOWN_METHOD, err: INVALID_REQUEST }[reaction];
  }

  #callTool(call, params, send, reply) {
    const { tag, workMs, style } = call;
    const { era, singleThreaded } = this.#backend.behaviour;
    const elicitation = { method: "elicitation/create", params: { message: tag } };
    if (style === "asks" && era === "modern" && !params.inputResponses) {
      this.#work(0, () => reply({ result: { resultType: "input_required", inputRequests: { elicitation } } }));
      return;
    }
    call.ran(this.#connection);
    const { isError } = call;
    const finish = () => reply({ result: { content: [], tag, isError } });
    const connection = this.#connection;
    if (style === "deadlocks") {
      this.#work(0, () => connection.dead || connection.closed || connection.deadlock(call));
    } else if (style === "crashes" && connection.process) {
      this.#work(Math.min(workMs, 500), () => connection.exit(1, call));
    } else if (singleThreaded) {
      this.#work(0, () => this.#block(call));
      this.#work(workMs, () => {
        this.#block(undefined);
        finish();
      });
    } else if (style === "asks" && era === "legacy") {
      const id = `${tag}.${call.runs}`;
      this.#awaited.set(id, finish);
      this.#work(Math.min(workMs, 1_000), () => send({ id, ...elicitation }));
    } else {
      const progress = { method: "notifications/progress", params: { ...params._meta, progress: 1 } };
      if (style === "reports") for (let at = 1_500; at < workMs; at += 1_500) this.#work(at, () => send(progress));
      this.#work(workMs, finish);
    }
  }

  #block(call) {
    if (!this.#connection.deadlocked)
      Object.assign(this.#connection, { blockedBy: call, blockedAt: this.#backend.world.now });
  }

  #work(workMs, done) {
    const { world, behaviour } = this.#backend;
    const delayMs = Math.max(this.#busyUntil - world.awake, 0) + workMs + world.random.between(1, 10);
    if (behaviour.singleThreaded) this.#busyUntil = world.awake + delayMs;
    this.#connection.wasBlocked ||= this.#busyUntil - world.awake >= this.#backend.settings.probeTimeout;
    this.#connection.act(delayMs, done);
  }
}
