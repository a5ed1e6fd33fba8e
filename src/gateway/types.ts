// The interfaces that the gateway's parts share. They are declared here so that the parts need not import each other.
import type { Era } from "../protocol/eras.ts";
import type { ReceivedHeaders } from "../protocol/header-params.ts";
import type { Json } from "../protocol/json.ts";
import type { Message, ResponseBody } from "../protocol/message.ts";
import type { Client, ClientWorkspace, ServerRequest } from "../supervisor/client.ts";
import type { Server } from "../supervisor/server/server.ts";
import type { View } from "./views/view.ts";

/** Carries notifications and server requests to a client. */
export interface Channel {
  /** Returns false if the message can't be sent: the client has left, doesn't read, or accepts no stream. */
  send(json: Json): boolean;
}

/** Takes one request's response, after any messages about that request. */
export interface ResponseSink extends Channel {
  /** Without `json`, the request was cancelled. `status` matters only over HTTP. */
  end(json?: Json, status?: number): void;
}

/** What the transport knows about a message that it has received. */
export interface Inbound {
  readonly sink: ResponseSink;
  /** The bytes that the message keeps in memory. */
  readonly size: number;
  readonly headers?: ReceivedHeaders;
}

/** A session's workspace, whose roots are requested only once a server needs them. */
export interface SessionWorkspace extends ClientWorkspace {
  /** Whether the client's roots must be requested before its calls can go to this server. */
  lacksRoots(server: Server, client: Client): boolean;
  /** Requests a legacy client's roots. Resolves once it has answered or refused, or the wait has timed out. */
  loadRoots(): Promise<void>;
  /** Records the client's response to `roots/list`. */
  acceptRoots(response: ResponseBody): void;
}

/** A client with no session can be asked only within a request, so it is gone once it has given that up. */
export const TRANSIENT = { hasLeft: true };

/** A client as the gateway knows it. */
export interface GatewayClient extends Client {
  /** Owns suspended calls and tasks. Anonymous callers share one key, but no two have the same `id`. */
  readonly key: string;
  readonly anonymous: boolean;
  readonly workspace?: SessionWorkspace;
}

/** Who sent a request, to which endpoint, and under which protocol settings. */
export interface RequestContext {
  readonly era: Era;
  readonly client: GatewayClient;
  readonly view: View;
  /** The least severe log messages that the client has asked for. */
  readonly logLevel: string | undefined;
  /** Sends a server request to a legacy client. A modern client gets it as `input_required` instead. */
  readonly ask?: (serverRequest: ServerRequest, channel: Channel) => void;
}

/** The side of a session that takes the client's messages. */
export interface MessageReceiver {
  readonly takesBatches: boolean;
  receive(message: Message, inbound: Inbound): void;
}

/** What the code that shares sessions between processes needs of a session. */
export interface SessionHandle extends MessageReceiver {
  readonly id: string;
  /** The requests in progress. */
  readonly exchanges: { readonly size: number };
  /** Sends the client a `list_changed` notification, now or when it can be reached. */
  changed(method: string): void;
  /** Keeps the client's late answer to an earlier process from passing for an answer to this one. */
  avoidEarlierIds(): void;
  recordUse: Client["recordUse"];
}
