/** One tensor in the kernel, and the status line that says why it is not answering. */
import { statusLine } from '../controls.js';
import type { Digits, Picture, Report, Tensor } from '../generated/payload.js';
import { type Link, Refusal } from '../link.js';
import type { Index, Region } from './region.js';

const BUSY = 'The kernel is busy. This will continue when it is free.';

export type Sought = 'NaN' | 'inf' | 'min' | 'max' | 'striking' | 'error';

interface Requests {
  tensor: [{ threshold?: number }, Tensor];
  place: [{ window?: Region; view?: Region; axes?: Index }, { digits?: Digits; map?: Picture }];
  find: [
    { what: Sought; after?: Index; within?: Region; against?: string },
    { index: Index | null; exact: boolean },
  ];
  comparison: [{ against: string; rtol?: number; atol?: number }, Report];
  locate: [{ text: string }, { block: Region }];
}

export class Remote {
  constructor(
    private readonly link: Link,
    readonly key: string,
    readonly status = statusLine(),
  ) {}

  /** The answer, or null after the status line has been given the reason. */
  async ask<Name extends keyof Requests>(
    ask: Name,
    fields: Requests[Name][0],
  ): Promise<Requests[Name][1] | null> {
    try {
      const request = { ask, key: this.key, ...fields };
      const result = await this.link.ask<Requests[Name][1]>(request, () => this.say(BUSY));
      this.say('');
      return result;
    } catch (error) {
      if (!(error instanceof Refusal)) {
        throw error;
      }
      this.say(error.final ? `${error.message} This output keeps its snapshot.` : error.message);
      return null;
    }
  }

  say(message: string): void {
    this.status.textContent = message;
  }
}

/** Runs one task at a time. Of those that arrive meanwhile, only the last is run. */
export function latestOnly(): (task: () => Promise<void>) => void {
  let waiting: (() => Promise<void>) | null = null;
  let running = false;
  const drain = async () => {
    running = true;
    try {
      while (waiting) {
        const task = waiting;
        waiting = null;
        await task();
      }
    } finally {
      running = false;
    }
  };
  return task => {
    waiting = task;
    if (!running) {
      void drain();
    }
  };
}
