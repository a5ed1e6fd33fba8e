// The values of a grant, which are written the same way in `oidc.grants` and after the flags of `token create`.
import type { Rate } from "../../base/rate.ts";
import { count, PERIOD, type Quantity } from "../units.ts";
import type { Field } from "./field.ts";
import { amount, list } from "./fields.ts";

/** Both fields are globs. Without `tool`, the whole server is allowed: its resources, prompts and logs too. */
export interface Allowance {
  readonly server: string;
  readonly tool?: string;
}

export const ALLOWANCE: Quantity<Allowance> = {
  expected: "SERVER or SERVER:TOOL, such as 'github:get_*'",
  parse(value) {
    const [, server, tool] = (typeof value === "string" && /^([^:]+)(?::(.+))?$/s.exec(value)) || [];
    return server === undefined ? undefined : { server, tool };
  },
};

export const RATE: Quantity<Rate> = {
  expected: "a number of requests above zero and a period, such as 60/m or 10/5s",
  parse(value) {
    const [, digits, period = ""] = (typeof value === "string" && /^(\d+)\/([\d.]*[a-z]+)$/i.exec(value)) || [];
    const requests = count(1).parse(digits);
    const perMs = PERIOD.parse(/^\d/.test(period) ? period : `1${period}`);
    return requests && perMs ? { requests, perMs } : undefined;
  },
};

const allowance = amount<string, Allowance>(ALLOWANCE, { json: { type: "string", pattern: "^[^:]+(:.+)?$" } });

/** One allowance, or a list of them. */
export const allowances: Field<string | readonly string[], readonly Allowance[]> = {
  json: { type: ["string", "array"] },
  items: allowance,
  validator: (z) =>
    z.preprocess((value) => (typeof value === "string" ? [value] : value), list(allowance).validator(z)),
};

export const rate = amount<string, Rate>(RATE, { json: { type: "string", pattern: "^\\d+/[\\d.]*[A-Za-z]+$" } });
