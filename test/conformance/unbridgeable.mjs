// What can't work when the client and the server are of different eras, keyed by the era of the client, then by
// scenario. Only the named checks may fail, and they must: a stale entry fails the run. Same-era runs get no excuse.
export const unbridgeable = {
  legacy: {},
  modern: {
    "input-required-result-basic-elicitation": {
      checks: ["sep-2322-elicitation-incomplete"],
      reason: "It expects the question under the key `user_name`, and a legacy server's request has no key to pass on.",
    },
    "input-required-result-basic-list-roots": {
      checks: ["sep-2322-list-roots-incomplete"],
      reason: "A legacy server holds one set of roots for its connection, so a shared one is never given a client's.",
    },
    "input-required-result-multiple-input-requests": {
      checks: ["sep-2322-multiple-inputs-incomplete"],
      reason: "It expects three questions in one round. A legacy server sends each alone, and one is for roots.",
    },
  },
};
