// shape-drift.test.ts compiles this file. Each marked line must be refused.
import { z } from "zod";
import { count, describing, text } from "../../src/history/shape-parts.ts";

type Sample = ({ kind: "a"; code: string } | { kind: "b" }) & { parts: { size?: number }[] };

const sample = describing<Sample>();
const shape = z.object({
  kind: z.enum(["a", "b"]),
  code: text.optional(),
  parts: z.array(z.object({ size: count.optional() })),
});

sample(shape);
// @ts-expect-error An optional field is missing.
sample(shape.omit({ code: true }));
// @ts-expect-error An optional field is extra.
sample(shape.extend({ extra: text.optional() }));
// @ts-expect-error A field that only one kind has is required.
sample(shape.extend({ code: text }));
// @ts-expect-error A value is missing.
sample(shape.extend({ kind: z.enum(["a"]) }));
// @ts-expect-error A value is extra.
sample(shape.extend({ kind: z.enum(["a", "b", "c"]) }));
// @ts-expect-error A nested optional field is missing.
sample(shape.extend({ parts: z.array(z.object({})) }));
// @ts-expect-error A nested field has another type.
sample(shape.extend({ parts: z.array(z.object({ size: text.optional() })) }));
// @ts-expect-error A set of values differs.
describing<"a" | "b">()(z.enum(["a"]));
