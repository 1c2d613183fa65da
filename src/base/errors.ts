/** A fault in what the user gave us. Its message is one line that names the cause; no stack is needed. */
export class MockllmError extends Error {
  override name = 'MockllmError';
}

/** A request that mockllm will not serve, with the status to answer it. */
export class Refusal extends MockllmError {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** The message of anything thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || String((error as NodeJS.ErrnoException).code) : String(error);
}
