// Preloaded into the suite, which has no way to send a token.
const { fetch } = globalThis;

globalThis.fetch = (resource, init = {}) => {
  const headers = new Headers(init.headers);
  headers.set("authorization", `Bearer ${process.env.UPKEEP_TOKEN}`);
  return fetch(resource, { ...init, headers });
};
