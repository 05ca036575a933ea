/** Asks Python about the tensors behind one output, over whatever transport the host has. */

const NO_TRANSPORT = 'A saved page has no kernel to ask.';
const NO_HANDLES = 'The kernel holds no tensor for this output.';

/** A request that could not be answered, with the reason in words for the user. */
export class Refusal extends Error {
  constructor(
    message: string,
    /** Whether the tensor is out of reach, as opposed to this one request being wrong. */
    readonly final = true,
  ) {
    super(message);
  }
}

export interface Request {
  ask: string;
  /** Names one of the output's tensors. */
  key: string;
  /** Names a second tensor, for a request about a pair. */
  against?: string;
}

export interface Reply {
  result?: unknown;
  error?: string;
  final?: boolean;
}

/** How a host reaches Python. */
export interface Transport {
  /** Why nothing can be sent now, or null. */
  unavailable(): string | null;
  /** Calls `onBusy` if the request has to wait behind a running cell. */
  send(request: Request & { token: string }, onBusy: () => void): Promise<Reply>;
}

export class Link {
  constructor(
    private readonly transport: Transport | null,
    /** Names the output to Python. An output with no live tensors has none. */
    private readonly token: string | null,
  ) {}

  /** False where no request can ever be answered, so a view can leave out what needs one. */
  get hasTransport(): boolean {
    return this.transport !== null;
  }

  /** The result, or a rejection with a `Refusal`. */
  async ask<Result>(request: Request, onBusy: () => void): Promise<Result> {
    const { transport, token } = this;
    const reason = transport ? transport.unavailable() : NO_TRANSPORT;
    if (!transport || reason !== null || token === null) {
      throw new Refusal(reason ?? NO_HANDLES);
    }
    const reply = await transport.send({ ...request, token }, onBusy);
    if (reply.error !== undefined) {
      throw new Refusal(reply.error, reply.final);
    }
    return reply.result as Result;
  }
}
