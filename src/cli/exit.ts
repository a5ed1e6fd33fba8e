export const EXIT = { ok: 0, failed: 1, usage: 2, noUpkeep: 3, noServer: 4 } as const;

/** A failure that the person can mend: it is printed with its hint, and no stack. */
export class CommandError extends Error {
  readonly exitCode: number;
  readonly hint: string;

  constructor(exitCode: number, message: string, hint: string, options?: ErrorOptions) {
    super(message, options);
    this.exitCode = exitCode;
    this.hint = hint;
  }
}
