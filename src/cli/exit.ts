export const EXIT = { ok: 0, failed: 1, usage: 2, noUpkeep: 3, noServer: 4, noTool: 5 } as const;

/** A failure that the user can fix. It is printed with its hint and without a stack. */
export class CommandError extends Error {
  readonly exitCode: number;
  readonly hint: string;

  constructor(exitCode: number, message: string, hint: string, options?: ErrorOptions) {
    super(message, options);
    this.exitCode = exitCode;
    this.hint = hint;
  }
}

/** A signal ended the command. The user knows why, so nothing is printed. */
export class Interrupted extends Error {
  readonly exitCode: number;

  constructor(signalNumber: number) {
    super("Interrupted");
    this.exitCode = 128 + signalNumber;
  }
}
