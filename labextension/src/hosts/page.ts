/** The script of a page that `View.save` wrote. It replaces the page's static HTML. */
import { choice } from '../controls.js';
import { el } from '../dom.js';
import { type Bundle, showOutput } from '../output.js';
import { followTheme } from './theme.js';

const root = document.querySelector('main')!;
const data = JSON.parse(document.getElementById('bundle')!.textContent!) as Bundle['data'];
const staticHtml = root.firstElementChild as HTMLElement;

showOutput(root, { data, metadata: {} }, { transport: null, showStatic: () => staticHtml });
const themes = choice('Theme', ['auto', 'light', 'dark'], 'auto', theme => {
  document.documentElement.style.colorScheme = theme === 'auto' ? '' : theme;
});
root.append(el('footer', 'page-footer', themes));
followTheme(root);
