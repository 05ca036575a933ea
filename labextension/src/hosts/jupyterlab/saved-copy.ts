/**
 * The notebook around the widget of `tv.controls`, where that runs in JupyterLab or Notebook 7.
 *
 * A `display_id` is known only to the page that ran the cell. So the widget itself keeps the
 * ordinary output beside it up to date, which is what the notebook's file holds.
 */
import { type Bundle, MIME_TYPE } from '../../output.js';

export const WIDGET_TYPE = 'application/vnd.jupyter.widget-view+json';

interface Signal<Value> {
  connect(slot: (sender: unknown, value: Value) => void): void;
  disconnect(slot: (sender: unknown, value: Value) => void): void;
}

interface Outputs {
  length: number;
  get(at: number): Bundle;
  set(at: number, output: Bundle & { output_type: string }): void;
}

/** The part of JupyterLab's document context that is used here. */
export interface NotebookContext {
  isDisposed: boolean;
  model: { cells: Iterable<{ outputs?: Outputs }> };
  sessionContext: { statusChanged: Signal<string>; kernelChanged: Signal<unknown> };
}

export class SavedCopies {
  constructor(
    private readonly notebook: NotebookContext,
    /** The model id that the panel's output refers to. */
    private readonly boxId: () => string,
  ) {}

  /** Whether the notebook is open and no cell has the panel any more. */
  get areCleared(): boolean {
    return !this.notebook.isDisposed && this.find().length === 0;
  }

  write(bundle: Bundle): void {
    const contents = ({ data, metadata }: Bundle) =>
      JSON.stringify([data['text/html'], data[MIME_TYPE] && metadata[MIME_TYPE]]);
    for (const [outputs, at] of this.find()) {
      const saved = outputs.get(at);
      if (savedClassOf(saved) === savedClassOf(bundle) && contents(saved) !== contents(bundle)) {
        outputs.set(at, { output_type: 'display_data', ...bundle });
      }
    }
  }

  /** Calls `listener` when the kernel ends, until the function that it returns is called. */
  onKernelGone(listener: () => void): () => void {
    const { statusChanged, kernelChanged } = this.notebook.sessionContext;
    const onStatus = (_: unknown, status: string) => /restarting|dead/.test(status) && listener();
    statusChanged.connect(onStatus);
    kernelChanged.connect(listener);
    return () => {
      statusChanged.disconnect(onStatus);
      kernelChanged.disconnect(listener);
    };
  }

  /** The output before each that shows the panel. */
  private find(): [Outputs, number][] {
    const found: [Outputs, number][] = [];
    for (const { outputs } of this.notebook.isDisposed ? [] : this.notebook.model.cells) {
      for (let at = 1; outputs && at < outputs.length; at++) {
        const view = outputs.get(at).data[WIDGET_TYPE] as { model_id?: string } | undefined;
        if (view?.model_id === this.boxId()) {
          found.push([outputs, at - 1]);
        }
      }
    }
    return found;
  }
}

/** The class by which a panel's widget finds the saved copy of its view, if this is one. */
export function savedClassOf({ metadata }: Bundle): string | null {
  const { saved_class: name } = (metadata[MIME_TYPE] ?? {}) as { saved_class?: unknown };
  return typeof name === 'string' && /^tensorview-saved-[\w-]+$/.test(name) ? name : null;
}
