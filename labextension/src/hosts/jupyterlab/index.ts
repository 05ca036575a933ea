import type { IRenderMime } from '@jupyterlab/rendermime-interfaces';

import { MIME_TYPE } from '../../output.js';
import { Renderer } from './renderer.js';

const extension: IRenderMime.IExtension = {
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
};

export default extension;
