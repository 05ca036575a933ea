// Derives the palette's TypeScript constant and CSS variables from the file that Python reads.
import { mkdir, readFile, writeFile } from 'node:fs/promises';

const source = await readFile('../jupyter_tensorview/document/palette.json', 'utf8');
const variables = Object.entries(JSON.parse(source).colours).map(
  ([name, channels]) => `  --tv-${name}: ${channels.join(', ')};\n`,
);

await mkdir('src/generated', { recursive: true });
await writeFile('src/generated/palette.ts', `export const PALETTE = ${source.trim()};\n`);
await writeFile('src/generated/palette.css', `.jp-TensorView {\n${variables.join('')}}\n`);
