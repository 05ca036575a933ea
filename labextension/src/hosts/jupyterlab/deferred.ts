/** Builds the outputs of a long notebook as they come into view, and the rest once it has opened. */

/** This many outputs, which fill a tall window, are built at once when many arrive together. */
const AT_ONCE = 8;
/** Outputs have stopped arriving when none has for this long. */
const QUIET_MS = 200;
/** Building yields to the user this often. */
const SLICE_MS = 30;

const waiting = new Map<Element, () => void>();
const visibility = new IntersectionObserver(entries =>
  entries.forEach(({ target, isIntersecting }) => isIntersecting && buildNow(target)),
);
let arrivals = 0;
let timer = 0;

window.addEventListener('beforeprint', () => [...waiting.keys()].forEach(buildNow));

/** Calls `build` now, or else says that it will be called later. */
export function buildSoon(node: Element, build: () => void): boolean {
  clearTimeout(timer);
  timer = window.setTimeout(whenIdle, QUIET_MS);
  waiting.set(node, build);
  if (++arrivals <= AT_ONCE) {
    buildNow(node);
    return true;
  }
  visibility.observe(node);
  return false;
}

export function cancelBuild(node: Element): void {
  waiting.delete(node);
  visibility.unobserve(node);
}

function buildNow(node: Element): void {
  const build = waiting.get(node);
  cancelBuild(node);
  build?.();
}

/** A timer alone would fire before the notebook's first paint. Safari has no idle callbacks. */
function whenIdle(): void {
  const idle = window.requestIdleCallback ?? requestAnimationFrame;
  idle(buildTheRest);
}

function buildTheRest(): void {
  arrivals = 0;
  const deadline = performance.now() + SLICE_MS;
  for (const node of waiting.keys()) {
    if (performance.now() > deadline) {
      return whenIdle();
    }
    buildNow(node);
  }
}
