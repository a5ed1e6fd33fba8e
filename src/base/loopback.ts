const LOOPBACK = /^(?:localhost|127(?:\.\d{1,3}){3}|::1|\[::1\])$/i;

export const isLoopback = (host: string): boolean => LOOPBACK.test(host);

/** Puts an IPv6 address in brackets, as a URL or a Host header needs. */
export const bracketed = (host: string): string => (host.includes(":") ? `[${host}]` : host);
