// Derives the payload's TypeScript types and its validator from the JSON Schema.
import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

import Ajv from 'ajv';
import standalone from 'ajv/dist/standalone/index.js';
import { compileFromFile } from 'json-schema-to-typescript';

import './palette.mjs';

const SCHEMAS = '../jupyter_tensorview/document/schema';
const OUTPUT = 'src/generated';

const ajv = new Ajv({
  code: { source: true, esm: true },
  allowUnionTypes: true,
  inlineRefs: false,
  messages: false,
});
for (const name of await readdir(SCHEMAS)) {
  ajv.addSchema(JSON.parse(await readFile(join(SCHEMAS, name), 'utf8')), name);
}
const types = await compileFromFile(join(SCHEMAS, 'payload.json'), {
  cwd: SCHEMAS,
  additionalProperties: false,
  ignoreMinAndMaxItems: true,
  format: false,
});

await mkdir(OUTPUT, { recursive: true });
await writeFile(join(OUTPUT, 'payload.ts'), types);
await writeFile(join(OUTPUT, 'validate.js'), standalone(ajv, { validate: 'payload.json' }));
