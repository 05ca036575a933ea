// Bundles the views for the hosts that need no JupyterLab, into the Python package.
import { resolve } from 'node:path';
import { promisify } from 'node:util';

import { rspack } from '@rspack/core';

const stats = await promisify(rspack)({
  mode: 'production',
  entry: {
    page: './lib/src/hosts/page.js',
    widget: { import: './lib/src/hosts/widget.js', library: { type: 'module' } },
    style: './style/index.js',
  },
  output: {
    path: resolve('../jupyter_tensorview/static'),
    module: true,
    filename: '[name].js',
    // Each file is sent or embedded whole, so it cannot load another.
    asyncChunks: false,
    clean: true,
  },
  module: { rules: [{ test: /\.css$/, type: 'css' }] },
  performance: false,
});
if (stats.hasErrors()) {
  throw new Error(stats.toString('errors-only'));
}
