// Turns the official SDKs' request types into the JSON Schemas that src/protocols/request-shapes checks against.
// Run it after updating an SDK: node .config/generate-request-shapes.js
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { createGenerator } from 'ts-json-schema-generator';

const require = createRequire(import.meta.url);
const anthropic = [dirname(require.resolve('@anthropic-ai/sdk'))];
/** The Agents SDK brings a newer `openai` than the last one that supports Node 20, and sends what that one allows. */
const openai = [require, createRequire(require.resolve('@openai/agents'))].map((from) =>
  dirname(from.resolve('openai')),
);

const APIS = {
  'openai-chat': { sdks: openai, modules: ['chat/completions/completions'], type: 'ChatCompletionCreateParamsBase' },
  'openai-responses': {
    sdks: openai,
    modules: ['responses/responses', 'beta/responses/responses'],
    type: 'ResponseCreateParamsBase',
  },
  anthropic: {
    sdks: anthropic,
    modules: ['messages/messages', 'beta/messages/messages'],
    type: 'MessageCreateParamsBase',
  },
};

/** Parameters that an SDK takes out of the body and sends as headers. */
const HEADER_PARAMS = ['betas', 'user_profile_id', 'workspace_id'];
/** The keys that tell the members of a union apart; the same as in shape.ts. */
const TAGS = ['type', 'role'];

/** The JSON Schema of one request type, without its header parameters. */
function schemaOf(sdk, module, type) {
  const path = join(sdk, 'resources', `${module}.d.ts`);
  const schema = createGenerator({ path, jsDoc: 'none', skipTypeCheck: true, topRef: false }).createSchema(type);
  for (const name of HEADER_PARAMS) delete schema.properties[name];
  return schema;
}

/**
 * Unites schemas, keeping only what the check reads: types, keys, and the values of tags. Each distinct object or union
 * is stored once, since versions and betas repeat most of each other. A type inside itself becomes "anything".
 */
function unite(schemas) {
  const ids = new Map();
  const share = (schema) => {
    const text = JSON.stringify(schema);
    if (!ids.has(text)) ids.set(text, ids.size);
    return { $ref: `#/definitions/${ids.get(text)}` };
  };

  const slim = (schema, definitions, within, isTag) => {
    const inner = (child, tag = false) => slim(child, definitions, within, tag);
    if (schema.$ref) {
      const name = decodeURIComponent(schema.$ref.split('/').pop());
      return within.includes(name) ? {} : slim(definitions[name], definitions, [...within, name], isTag);
    }
    if (schema.anyOf) return share({ anyOf: schema.anyOf.map((member) => inner(member, isTag)) });
    if (schema.type === 'array') return { type: 'array', items: inner(schema.items ?? {}) };
    if (schema.type !== 'object') {
      return { type: schema.type, enum: isTag ? ('const' in schema ? [schema.const] : schema.enum) : undefined };
    }
    const properties = Object.entries(schema.properties ?? {});
    const required = TAGS.filter((tag) => schema.required?.includes(tag));
    return share({
      type: 'object',
      properties: Object.fromEntries(properties.map(([key, child]) => [key, inner(child, TAGS.includes(key))])),
      required: required.length > 0 ? required : undefined,
      additionalProperties: schema.additionalProperties === false ? false : inner(schema.additionalProperties ?? {}),
    });
  };

  const anyOf = schemas.map((schema) => slim(schema, schema.definitions, [], false));
  return { anyOf, definitions: Object.fromEntries([...ids].map(([text, id]) => [id, JSON.parse(text)])) };
}

for (const [api, { sdks, modules, type }] of Object.entries(APIS)) {
  const versions = sdks
    .map((sdk) => JSON.parse(readFileSync(join(sdk, 'package.json'), 'utf8')))
    .map(({ name, version }) => `${name}@${version}`);
  const schema = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    $comment: `Generated from ${type} in ${versions.join(' and ')}`,
    ...unite(sdks.flatMap((sdk) => modules.map((module) => schemaOf(sdk, module, type)))),
  };
  const target = new URL(`../src/protocols/request-shapes/${api}.generated.json`, import.meta.url);
  writeFileSync(target, `${JSON.stringify(schema)}\n`);
}
