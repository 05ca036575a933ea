/**
 * Sends requests to the kernel of the notebook or console that an output is in.
 *
 * Each request opens a comm, and the kernel answers by closing it. With no comm left open, there
 * is nothing to repair after a restart or a reload.
 */
import type { Kernel, KernelMessage } from '@jupyterlab/services';
import type { Widget } from '@lumino/widgets';

import type { Reply, Request, Transport } from '../../link.js';
import { BUSY_AFTER_MS, NO_KERNEL, RESTARTED } from '../waiting.js';

const TARGET = 'jupyter_tensorview.v1';

/** Notebooks and consoles both have a session. */
interface SessionOwner {
  sessionContext?: { session?: { kernel: Kernel.IKernelConnection | null } | null };
}

export class KernelTransport implements Transport {
  constructor(private readonly output: Widget) {}

  unavailable(): string | null {
    return this.kernel() ? null : NO_KERNEL;
  }

  async send(request: Request, onBusy: () => void): Promise<Reply> {
    const comm = this.kernel()!.createComm(TARGET);
    // On a subshell's thread we could read a tensor while a running cell frees its storage.
    Object.assign(comm, { commsOverSubshells: 'disabled' });
    const future = comm.open({ ...request });
    const timer = setTimeout(onBusy, BUSY_AFTER_MS);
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
    return 'result' in reply || 'error' in reply ? reply : { error: RESTARTED };
  }

  private kernel(): Kernel.IKernelConnection | null {
    for (let owner: Widget | null = this.output; owner; owner = owner.parent) {
      const kernel = (owner as SessionOwner).sessionContext?.session?.kernel;
      if (kernel?.handleComms && kernel.status !== 'dead') {
        return kernel;
      }
    }
    return null;
  }
}
