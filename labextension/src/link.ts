/**
 * Asks the kernel about the tensors behind one output.
 *
 * Each request opens a comm, and the kernel answers by closing it. With no comm left open, there
 * is nothing to repair after a restart or a reload.
 */
import type { Kernel, KernelMessage } from '@jupyterlab/services';
import type { Widget } from '@lumino/widgets';

const TARGET = 'jupyter_tensorview.v1';
const PATIENCE_MS = 400;

const NO_KERNEL = 'No kernel is running.';
const RESTARTED = 'The kernel has restarted since this output was made. Run the cell again.';
const NOT_LENT = 'The kernel holds no tensor for this output.';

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

interface Reply {
  result?: unknown;
  error?: string;
  final?: boolean;
}

/** Notebooks and consoles both have a session. */
interface SessionOwner {
  sessionContext?: { session?: { kernel: Kernel.IKernelConnection | null } | null };
}

export class Link {
  private readonly token: string | null;

  constructor(
    private readonly widget: Widget,
    metadata: unknown,
  ) {
    const token = (metadata as { token?: unknown } | null | undefined)?.token;
    this.token = typeof token === 'string' ? token : null;
  }

  /** Calls `onBusy` if the request has to wait behind a running cell. */
  async ask<Result>(request: object, onBusy: () => void): Promise<Result> {
    const kernel = this.kernel();
    if (!kernel?.handleComms || kernel.status === 'dead') {
      throw new Refusal(NO_KERNEL);
    }
    if (this.token === null) {
      throw new Refusal(NOT_LENT);
    }
    const comm = kernel.createComm(TARGET);
    // On a subshell's thread we could read a tensor while a running cell frees its storage.
    Object.assign(comm, { commsOverSubshells: 'disabled' });
    const future = comm.open({ ...request, token: this.token });
    const timer = setTimeout(onBusy, PATIENCE_MS);
    let reply: Reply = {};
    future.onIOPub = message => {
      clearTimeout(timer);
      if (message.header.msg_type === 'comm_close') {
        reply = (message as KernelMessage.ICommCloseMsg).content.data as Reply;
      }
    };
    // A restart cancels the future; a kernel that has not imported the package closes in silence.
    await future.done.catch(() => undefined);
    clearTimeout(timer);
    comm.dispose();
    if (reply.result === undefined) {
      throw new Refusal(reply.error ?? RESTARTED, reply.final ?? true);
    }
    return reply.result as Result;
  }

  private kernel(): Kernel.IKernelConnection | null {
    for (let owner: Widget | null = this.widget; owner; owner = owner.parent) {
      const context = (owner as SessionOwner).sessionContext;
      if (context) {
        return context.session?.kernel ?? null;
      }
    }
    return null;
  }
}
