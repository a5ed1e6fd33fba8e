/** Apart from `Connection`, since the public status type refers to it. */
export type TransportName = "stdio" | "http" | "sse";
