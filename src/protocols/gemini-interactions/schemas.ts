import { type JsonObject, obj, objs, str } from '../../base/json.js';
import type { Route } from '../dialect.js';

// The API has had two schemas. In the present one a reply is a list of `steps`, and its text and media are inside a
// `model_output` step. In the first it was a list of `outputs`, with text and media among them. Both are read as steps.

/** What a schema calls its list, an item of that list in events, and the first and last events. */
export interface Schema {
  list: 'steps' | 'outputs';
  item: 'step' | 'content';
  first: string;
  last: string;
}

export const STEPS: Schema = {
  list: 'steps',
  item: 'step',
  first: 'interaction.created',
  last: 'interaction.completed',
};
export const OUTPUTS: Schema = {
  list: 'outputs',
  item: 'content',
  first: 'interaction.start',
  last: 'interaction.complete',
};

/** The `Api-Revision` that brought steps. */
const STEPS_SINCE = '2026-05-20';

/** Google's SDKs for JavaScript and Python read steps from version 2 on. */
const READS_OUTPUTS = /google-genai-sdk\/1\.\S* gl-(?:node|python)/;

/** The schema that a request's client reads. */
export function schemaFor({ headers = {} }: Route): Schema {
  const revision = headers['api-revision'];
  const client = `${headers['user-agent']} ${headers['x-goog-api-client']}`;
  return (revision ? revision < STEPS_SINCE : READS_OUTPUTS.test(client)) ? OUTPUTS : STEPS;
}

/** Whether an item is text or media, and so no step by itself. */
export const isContent = ({ type }: JsonObject): boolean => /^(text|image|audio|video|document)$/.test(str(type));

const asStep = (item: JsonObject): JsonObject => (isContent(item) ? { type: 'model_output', content: [item] } : item);

/** The steps of an interaction in either schema. */
export const stepsOf = ({ steps, outputs }: JsonObject): JsonObject[] => objs(steps ?? outputs).map(asStep);

/** The step that an event starts, in either schema. */
export const startedBy = ({ step, content }: JsonObject): JsonObject => asStep(obj(step ?? content));

/** Steps as a schema lists them. */
export function itemsIn(schema: Schema, steps: JsonObject[]): JsonObject[] {
  return schema === STEPS
    ? steps
    : steps.flatMap((step) => (step.type === 'model_output' ? objs(step.content) : [step]));
}
