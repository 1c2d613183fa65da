import { createAnthropic } from '@ai-sdk/anthropic';
import { createGateway } from '@ai-sdk/gateway';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { createXai } from '@ai-sdk/xai';
import Anthropic from '@anthropic-ai/sdk';
import { BedrockRuntimeClient, ConverseCommand } from '@aws-sdk/client-bedrock-runtime';
import { GoogleGenAI } from '@google/genai';
import { Mistral } from '@mistralai/mistralai';
import { generateText } from 'ai';
import { CohereClientV2 } from 'cohere-ai';
import { Ollama } from 'ollama';
import OpenAI from 'openai';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { dummyCredentials, URL_VARIABLES } from '../../src/protocols/environment.js';
import { providerAt } from '../../src/protocols/hosts.js';
import { PRESETS } from '../../src/protocols/providers.js';
import { HostList } from '../../src/transport/host-list.js';

// No client here opens a connection: each hands its URL to a fetch that only notes it.

const messages = [{ role: 'user', content: 'Hi' }];
const chat = { model: 'm', messages, max_tokens: 1 };
const once = { apiKey: 'dummy', maxRetries: 0 };
const aiSdk = (create) => (fetch) =>
  generateText({ model: create({ apiKey: 'dummy', fetch })('m'), prompt: 'Hi', maxRetries: 0 });
const genai = (options) => () => new GoogleGenAI(options).models.generateContent({ model: 'm', contents: 'Hi' });
const bedrock = (region) => (fetch) =>
  new BedrockRuntimeClient({
    region,
    maxAttempts: 1,
    credentials: { accessKeyId: 'dummy', secretAccessKey: 'dummy' },
    requestHandler: { handle: ({ hostname }) => fetch(`https://${hostname}`) },
  }).send(new ConverseCommand({ modelId: 'm' }));

beforeEach(() => Object.keys(URL_VARIABLES).forEach((name) => void vi.stubEnv(name, undefined)));
afterEach(() => void vi.unstubAllEnvs().unstubAllGlobals());

const hosts = new HostList();
const isCertified = ({ hostname }) => hosts.names({}).some((name) => `.${hostname}`.endsWith(`.${name}`));

describe("the providers' list", () => {
  test.each([
    ['openai', (fetch) => new OpenAI({ ...once, fetch }).chat.completions.create(chat)],
    ['openai', aiSdk(createOpenAI)],
    ['anthropic', (fetch) => new Anthropic({ ...once, fetch }).messages.create(chat)],
    ['anthropic', aiSdk(createAnthropic)],
    ['gemini', genai({ apiKey: 'dummy' })],
    ['gemini', aiSdk(createGoogleGenerativeAI)],
    ['vertex', genai({ apiKey: 'dummy', vertexai: true })],
    ['xai', aiSdk(createXai)],
    ['vercel', aiSdk(createGateway)],
    ['cohere', () => new CohereClientV2({ token: 'dummy' }).chat(chat, { maxRetries: 0 })],
    ['ollama', (fetch) => new Ollama({ fetch }).chat(chat)],
    ...[undefined, 'eu', 'us'].map((server) => [
      'mistral',
      () => new Mistral({ apiKey: 'dummy', server }).chat.complete(chat),
    ]),
    ...['us-east-1', 'ap-southeast-6', 'us-gov-west-1'].map((region) => ['bedrock', bedrock(region)]),
  ])("has the default URL of %s's client %#", async (provider, call) => {
    const urls = [];
    const fetch = async (input) => {
      urls.push(new URL(input.url ?? input));
      return new Response('{}', { status: 400 });
    };
    vi.stubGlobal('fetch', fetch);
    await call(fetch).catch(() => undefined);
    expect(providerAt(urls[0].origin)).toBe(provider);
    expect(isCertified(urls[0])).toBe(urls[0].protocol === 'https:');
  });

  test.each(Object.keys(PRESETS))('has the preset %s', (name) => {
    expect(providerAt(PRESETS[name].url({}))).toBe(name);
  });

  test.each(
    `auth.openai.com chatgpt.com console.anthropic.com claude.ai accounts.google.com oauth2.googleapis.com
    sts.googleapis.com login.microsoftonline.com sts.us-east-1.amazonaws.com oidc.vercel.com huggingface.co
    api.openai.com.other.test`.split(/\s+/),
  )('leaves out %s', (host) => {
    const url = new URL(`https://${host}`);
    expect([hosts.has(url), isCertified(url)]).toEqual([false, false]);
  });
});

describe('dummy keys', () => {
  const namesOf = (env, ...recorded) => Object.keys(dummyCredentials(env, recorded));
  const gemini = { origin: 'https://generativelanguage.googleapis.com' };
  const azure = { origin: 'https://gateway.test', upstream: 'azure=https://gateway.test/' };

  test.each(['ANTHROPIC_FOUNDRY_API_KEY', 'VERCEL_OIDC_TOKEN', 'TOGETHERAI_API_KEY', 'HF_TOKEN', 'CODEX_API_KEY'])(
    'replace %s, and add it for no reason',
    (name) => {
      expect(dummyCredentials({ [name]: 'REAL' })[name]).toMatch(/^mockllm$|^eyJ/);
      expect(namesOf({})).not.toContain(name);
    },
  );

  test('are added for the providers in the cassettes, through a gateway too', () => {
    expect(namesOf({}, { origin: 'https://api.mistral.ai' })).toContain('MISTRAL_API_KEY');
    expect(namesOf({}, { origin: 'https://gateway.test', upstream: 'GROQ_BASE_URL' })).toContain('GROQ_API_KEY');
    expect(namesOf({}, azure)).toContain('AZURE_OPENAI_API_KEY');
  });

  test('displace no other way to sign in', () => {
    expect(namesOf({ AZURE_CLIENT_ID: 'app' }, azure)).not.toContain('AZURE_OPENAI_API_KEY');
    expect(namesOf({ VERCEL_OIDC_TOKEN: 't' }, { origin: 'https://ai-gateway.vercel.sh' })).not.toContain(
      'AI_GATEWAY_API_KEY',
    );
  });

  test.each([
    [{}, [], 'GEMINI_API_KEY'],
    [{}, [{ ...gemini, upstream: 'gemini' }], 'GEMINI_API_KEY'],
    [{}, [gemini], 'GOOGLE_API_KEY'],
    [{ GOOGLE_API_KEY: 'REAL' }, [], 'GOOGLE_API_KEY'],
  ])("give Google's SDK one key, since it warns of two: %j %j", (env, recorded, name) => {
    expect(namesOf(env, ...recorded).filter((one) => /^(GEMINI|GOOGLE)_API_KEY$/.test(one))).toEqual([name]);
  });
});
