/** Outside JupyterLab, picks the light or dark half of style/theme.css to suit the page. */

const OBSERVED = { attributeFilter: ['class', 'style', 'theme', 'data-jp-theme-light'] };

/** Keeps `root` in the page's theme until the function that it returns is called. */
export function followTheme(root: HTMLElement): () => void {
  const apply = () => applyTheme(root);
  const changes = new MutationObserver(apply);
  changes.observe(document.documentElement, OBSERVED);
  changes.observe(document.body, OBSERVED);
  // A widget is rendered first and attached later, which gives it a size.
  const attachment = new ResizeObserver(apply);
  attachment.observe(root);
  const preference = matchMedia('(prefers-color-scheme: dark)');
  preference.addEventListener('change', apply);
  apply();
  return () => {
    changes.disconnect();
    attachment.disconnect();
    preference.removeEventListener('change', apply);
  };
}

function applyTheme(root: HTMLElement): void {
  const isJupyterLab = document.body.hasAttribute('data-jp-theme-light');
  const background = isJupyterLab ? null : backgroundBehind(root);
  const isDark = background
    ? !isLight(background)
    : isLight(channelsOf(getComputedStyle(document.body).color));
  // The tooltip is outside any output, and takes the document's.
  for (const element of [root, document.documentElement]) {
    if (isJupyterLab) {
      delete element.dataset.tensorviewTheme;
    } else {
      element.dataset.tensorviewTheme = isDark ? 'dark' : 'light';
    }
  }
  root.style.setProperty('--jp-layout-color0', background && `rgb(${background.slice(0, 3)})`);
}

/** The first opaque background above an element, through shadow roots. */
function backgroundBehind(element: Element): number[] | null {
  const parent = element.parentElement ?? (element.getRootNode() as ShadowRoot).host;
  if (!parent) {
    return null;
  }
  const channels = channelsOf(getComputedStyle(parent).backgroundColor);
  return channels[3] === 255 ? channels : backgroundBehind(parent);
}

let pixel: CanvasRenderingContext2D | undefined;

/** Red, green, blue and alpha, from 0 to 255. A canvas reads every notation that CSS has. */
function channelsOf(colour: string): number[] {
  pixel ??= document.createElement('canvas').getContext('2d', { willReadFrequently: true })!;
  pixel.clearRect(0, 0, 1, 1);
  pixel.fillStyle = colour || 'transparent';
  pixel.fillRect(0, 0, 1, 1);
  return [...pixel.getImageData(0, 0, 1, 1).data];
}

function isLight([red, green, blue]: number[]): boolean {
  return 0.3 * red + 0.59 * green + 0.11 * blue > 128;
}
