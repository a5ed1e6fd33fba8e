/** This type has its own file, because the public status type refers to it and must not pull in `Transport`. */
export type TransportName = "stdio" | "http" | "sse";
