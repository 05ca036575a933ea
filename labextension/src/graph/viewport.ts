/** Pans and zooms a drawing. The plain wheel is left to the page. */
import { el, fill, set, svg } from '../dom.js';
import type { Point, Rectangle } from './geometry.js';

const [LEAST_SCALE, LEGIBLE_SCALE, MOST_SCALE] = [0.02, 0.7, 3];
const [LEAST_HEIGHT, MOST_HEIGHT, MARGIN, DRAG] = [120, 720, 40, 4];
/** A frame that is sized to its content, as in Colab, starts with almost no height. */
const ROOM_IN_ANY_WINDOW = 400;

export class Viewport {
  private readonly stage = svg('g');
  readonly node = el('div', 'viewport', svg('svg', 'canvas', {}, this.stage));
  private size = { width: 0, height: 0 };
  private shift: Point = { x: 0, y: 0 };
  private scale = 1;

  /** `click` is not called at the end of a drag. */
  constructor(click: (event: MouseEvent) => void) {
    let grip: { at: Point; moved: boolean } | undefined;
    this.node.addEventListener('pointerdown', ({ x, y, button }) => {
      grip = button === 0 ? { at: { x, y }, moved: false } : undefined;
    });
    this.node.addEventListener('pointermove', ({ x, y, buttons, pointerId }) => {
      if (grip && buttons && (grip.moved || Math.hypot(x - grip.at.x, y - grip.at.y) > DRAG)) {
        this.node.setPointerCapture(pointerId);
        this.pan(x - grip.at.x, y - grip.at.y);
        grip = { at: { x, y }, moved: true };
      }
    });
    this.node.addEventListener('click', event => {
      if (!grip?.moved) {
        click(event);
      }
      grip = undefined;
    });
    this.node.addEventListener('wheel', event => this.wheel(event), { passive: false });
  }

  /** Shows a new drawing from its top, as large as reads well. */
  start(drawing: SVGGElement, size: Rectangle): void {
    this.scale = clamp(this.node.clientWidth / size.width, LEGIBLE_SCALE, 1);
    this.shift = { x: (this.node.clientWidth - size.width * this.scale) / 2, y: 0 };
    this.replace(drawing, size, { x: 0, y: 0 });
  }

  /** Shows a changed drawing, in which the place to hold still has moved by `drift`. */
  replace(drawing: SVGGElement, size: Rectangle, drift: Point): void {
    fill(this.stage, drawing);
    this.size = size;
    const most = clamp(0.7 * window.innerHeight, ROOM_IN_ANY_WINDOW, MOST_HEIGHT);
    this.node.style.height = `${Math.ceil(clamp(size.height * this.scale, LEAST_HEIGHT, most))}px`;
    this.pan(-drift.x * this.scale, -drift.y * this.scale, 'snug');
  }

  fit(): void {
    const { clientWidth, clientHeight } = this.node;
    const fitting = Math.min(clientWidth / this.size.width, clientHeight / this.size.height);
    this.scale = clamp(fitting, LEAST_SCALE, 1);
    this.pan(0, 0, 'snug');
  }

  zoom(factor: number, about?: Point): void {
    const { x, y } = about ?? { x: this.node.clientWidth / 2, y: this.node.clientHeight / 2 };
    const ratio = clamp(this.scale * factor, LEAST_SCALE, MOST_SCALE) / this.scale;
    this.scale *= ratio;
    this.pan((x - this.shift.x) * (1 - ratio), (y - this.shift.y) * (1 - ratio));
  }

  /** Some of the drawing always stays in view. `snug` also wastes no room around it. */
  pan(across: number, down: number, how?: 'snug'): void {
    const held = (shift: number, room: number, extent: number) => {
      const spare = room - extent * this.scale;
      if (!how) {
        return clamp(shift, spare - room + MARGIN, room - MARGIN);
      }
      return spare >= 0 ? spare / 2 : clamp(shift, spare, 0);
    };
    this.shift = {
      x: held(this.shift.x + across, this.node.clientWidth, this.size.width),
      y: held(this.shift.y + down, this.node.clientHeight, this.size.height),
    };
    // Half a pixel puts one-pixel strokes on the pixel grid.
    const [x, y] = [this.shift.x, this.shift.y].map(value => Math.round(value) + 0.5);
    set(this.stage, { transform: `translate(${x} ${y}) scale(${this.scale})` });
  }

  /** Centres a part of the drawing, unless it can be read already. */
  bringIntoView({ x, y, width, height }: Rectangle): void {
    const tiny = this.scale < LEGIBLE_SCALE;
    this.scale = tiny ? 1 : this.scale;
    const miss = (start: number, extent: number, shift: number, room: number) => {
      const [low, high] = [start, start + extent].map(edge => edge * this.scale + shift);
      return tiny || low < 0 || high > room ? (room - low - high) / 2 : 0;
    };
    const across = miss(x, width, this.shift.x, this.node.clientWidth);
    const down = miss(y - MARGIN, height + 2 * MARGIN, this.shift.y, this.node.clientHeight);
    if (across || down) {
      this.pan(across, down, 'snug');
    }
  }

  /** A pinch arrives as the wheel with Ctrl. */
  private wheel(event: WheelEvent): void {
    if (event.ctrlKey || event.metaKey) {
      event.preventDefault();
      const { left, top } = this.node.getBoundingClientRect();
      const factor = Math.exp(-clamp(event.deltaY, -25, 25) / 100);
      this.zoom(factor, { x: event.x - left, y: event.y - top });
    }
  }
}

function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), Math.max(least, most));
}
