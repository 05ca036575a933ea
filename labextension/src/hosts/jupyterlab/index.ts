import type { IRenderMime } from '@jupyterlab/rendermime-interfaces';

import { MIME_TYPE } from '../../output.js';
import { CONTROLS_TYPE, ControlsRenderer } from './controls.js';
import { Renderer } from './renderer.js';

const extensions: IRenderMime.IExtension[] = [
  {
    id: 'jupyter_tensorview:renderer',
    description: 'Renders the outputs of jupyter_tensorview.',
    // Ahead of text/html, whose rank is 50.
    rank: 0,
    dataType: 'json',
    rendererFactory: {
      safe: true,
      mimeTypes: [MIME_TYPE],
      createRenderer: options => new Renderer(options.sanitizer),
    },
  },
  {
    id: 'jupyter_tensorview:controls',
    description: 'Renders the widgets of jupyter_tensorview, or says that they need a kernel.',
    // Ahead of ipywidgets, whose rank is -10.
    rank: -20,
    dataType: 'json',
    rendererFactory: {
      safe: true,
      mimeTypes: [CONTROLS_TYPE],
      createRenderer: () => new ControlsRenderer(),
    },
  },
];

export default extensions;
