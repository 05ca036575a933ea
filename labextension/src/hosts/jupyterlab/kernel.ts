/**
 * Sends requests to the kernel of the notebook or console that an output is in.
 *
 * Each request opens a comm, and the kernel answers by closing it. With no comm left open, there
 * is nothing to repair after a restart or a reload.
 */
import type { Kernel, KernelMessage } from '@jupyterlab/services';
import type { Widget } from '@lumino/widgets';

import type { Reply, Request, Transport } from '../../link.js';
import { BUSY_AFTER_MS, NO_KERNEL, randomId, RESTARTED } from '../requests.js';
import { fromOwners } from './owners.js';

const TARGET = 'jupyter_tensorview.v1';

/** A notebook or a console, or else the panel of "Create New View for Cell Output". */
interface SessionOwner {
  sessionContext?: { session?: { kernel: Kernel.IKernelConnection | null } | null };
  _notebook?: SessionOwner;
}

export class KernelTransport implements Transport {
  constructor(private readonly output: Widget) {}

  unavailable(): string | null {
    const kernel = this.kernel();
    return kernel && kernel.status !== 'dead' ? null : NO_KERNEL;
  }

  async send(request: Request & { token: string }, onBusy: () => void): Promise<Reply> {
    const kernel = this.kernel()!;
    const id = randomId();
    // A connection that handles comms logs an error when one that it does not know is closed.
    const comm = kernel.handleComms ? kernel.createComm(TARGET, id) : null;
    const future = kernel.sendShellMessage(commOpen(kernel, id, request), false, true);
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
    comm?.dispose();
    return 'result' in reply || 'error' in reply ? reply : { error: RESTARTED };
  }

  private kernel(): Kernel.IKernelConnection | null {
    const kernelOf = (owner?: SessionOwner) => owner?.sessionContext?.session?.kernel;
    return fromOwners(this.output, (at: SessionOwner) => kernelOf(at) ?? kernelOf(at._notebook));
  }
}

/**
 * Not `comm.open`, for two reasons. A console that shares a notebook's kernel may create no comm.
 * And a comm runs on a subshell's thread, where it could read a tensor that a cell is freeing.
 */
function commOpen(
  kernel: Kernel.IKernelConnection,
  id: string,
  request: Request,
): KernelMessage.ICommOpenMsg<'shell'> {
  return {
    channel: 'shell',
    header: {
      msg_id: id,
      msg_type: 'comm_open',
      session: kernel.clientId,
      username: kernel.username,
      date: new Date().toISOString(),
      version: '5.2',
    },
    parent_header: {},
    metadata: {},
    content: { comm_id: id, target_name: TARGET, data: { ...request } },
  };
}
