import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { toJsonSchema } from '@valibot/to-json-schema';
import { build } from 'esbuild';

/** Writes the JSON Schemas for editors into dist/, from the schemas that mockllm itself checks files with. */
export async function buildSchemas() {
  const outfile = 'dist/schemas.js';
  const contents = `export { exchangeSchema } from './cassette/schema.js'; export { configSchema } from './server/config.js';`;
  await build({
    stdin: { contents, resolveDir: 'src' },
    bundle: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
    outfile,
  });
  const { exchangeSchema, configSchema } = await import(`../${outfile}`);
  rmSync(outfile);

  // Transforms and custom checks have no JSON Schema form; `mockllm check` applies those.
  const [cassette, config] = [exchangeSchema, configSchema].map((schema) =>
    toJsonSchema(schema, { typeMode: 'input', errorMode: 'ignore' }),
  );
  const { properties } = config;
  properties.var = { anyOf: [properties.var, { type: 'array', items: { type: 'string' } }] };
  properties.noConformance = properties.conformance;
  for (const [key, value] of Object.entries(properties)) properties[key.replace(/[A-Z]/g, '-$&').toLowerCase()] = value;

  mkdirSync('dist', { recursive: true });
  for (const [name, schema] of Object.entries({ cassette, config }))
    writeFileSync(`dist/${name}.schema.json`, `${JSON.stringify({ title: `mockllm ${name}`, ...schema }, null, 2)}\n`);
}
