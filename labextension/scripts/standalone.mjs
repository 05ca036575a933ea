// Bundles the views for the hosts that need no JupyterLab, into the Python package.
import { resolve } from 'node:path';
import { promisify } from 'node:util';

import { rspack } from '@rspack/core';

// A saved page is passed on without the package and its list of licences.
const NOTICE = 'jupyter_tensorview (BSD-3-Clause). Includes dagre, graphlib and fflate (MIT).';
const LAST_STAGE = rspack.Compilation.PROCESS_ASSETS_STAGE_REPORT;

const stats = await promisify(rspack)({
  mode: 'production',
  entry: {
    page: ['./lib/src/hosts/page.js', './style/index.js'],
    widget: { import: './lib/src/hosts/widget.js', library: { type: 'module' } },
  },
  output: {
    path: resolve('../jupyter_tensorview/static'),
    module: true,
    filename: '[name].js',
    cssFilename: 'style.css',
    // Each file is sent or embedded whole, so it cannot load another.
    asyncChunks: false,
    clean: true,
  },
  module: { rules: [{ test: /\.css$/, type: 'css' }] },
  plugins: [new rspack.BannerPlugin({ banner: NOTICE, test: /\.js$/, stage: LAST_STAGE })],
  performance: false,
});
if (stats.hasErrors()) {
  throw new Error(stats.toString('errors-only'));
}
