import { lazy } from '../base/lazy.js';

// The hosts at which providers serve their APIs. Sign-in hosts are left out, so that their traffic stays encrypted.

/** A provider's hosts. `*.` stands for any name below a domain, and `{aws}`, `{gcp}` and `{azure}` for a region. */
export interface ProviderHosts {
  hosts: string[];
  /** The variables without which its clients will not start. */
  keys: string[];
}

const at = (hosts: string, keys = ''): ProviderHosts => ({
  hosts: hosts.split(' '),
  keys: keys.split(' ').filter(Boolean),
});

/** By provider. */
export const PROVIDER_HOSTS: Readonly<Record<string, ProviderHosts>> = {
  openai: at('api.openai.com *.api.openai.com', 'OPENAI_API_KEY'),
  azure: at(
    '*.openai.azure.com *.cognitiveservices.azure.com *.services.ai.azure.com *.models.ai.azure.com models.inference.ai.azure.com {azure}.api.cognitive.microsoft.com',
    'AZURE_OPENAI_API_KEY AZURE_API_KEY ANTHROPIC_FOUNDRY_API_KEY',
  ),
  anthropic: at('api.anthropic.com', 'ANTHROPIC_API_KEY'),
  gemini: at('generativelanguage.googleapis.com', 'GOOGLE_GENERATIVE_AI_API_KEY'),
  vertex: at(
    'aiplatform.googleapis.com {gcp}-aiplatform.googleapis.com aiplatform.us.rep.googleapis.com aiplatform.eu.rep.googleapis.com',
  ),
  bedrock: at(
    'bedrock-runtime.{aws}.amazonaws.com bedrock-runtime-fips.{aws}.amazonaws.com bedrock-agent-runtime.{aws}.amazonaws.com bedrock-mantle.{aws}.api.aws',
  ),
  cohere: at('api.cohere.com api.cohere.ai', 'CO_API_KEY COHERE_API_KEY'),
  ollama: at('ollama.com localhost:11434 127.0.0.1:11434'),
  mistral: at('api.mistral.ai api.eu.mistral.ai api.us.mistral.ai codestral.mistral.ai', 'MISTRAL_API_KEY'),
  groq: at('api.groq.com', 'GROQ_API_KEY'),
  xai: at('api.x.ai', 'XAI_API_KEY'),
  deepseek: at('api.deepseek.com', 'DEEPSEEK_API_KEY'),
  together: at('api.together.xyz api.together.ai', 'TOGETHER_API_KEY TOGETHER_AI_API_KEY TOGETHERAI_API_KEY'),
  openrouter: at('openrouter.ai', 'OPENROUTER_API_KEY'),
  vercel: at('ai-gateway.vercel.sh', 'AI_GATEWAY_API_KEY'),
  cloudflare: at('gateway.ai.cloudflare.com'),
  github: at('models.github.ai'),
  huggingface: at('router.huggingface.co api-inference.huggingface.co', 'HF_TOKEN HUGGINGFACE_API_KEY'),
  fireworks: at('api.fireworks.ai', 'FIREWORKS_API_KEY'),
  cerebras: at('api.cerebras.ai', 'CEREBRAS_API_KEY'),
  perplexity: at('api.perplexity.ai', 'PERPLEXITY_API_KEY'),
  deepinfra: at('api.deepinfra.com', 'DEEPINFRA_API_KEY'),
  sambanova: at('api.sambanova.ai', 'SAMBANOVA_API_KEY'),
  nvidia: at('integrate.api.nvidia.com', 'NVIDIA_API_KEY'),
  baseten: at('inference.baseten.co', 'BASETEN_API_KEY'),
  replicate: at('api.replicate.com', 'REPLICATE_API_TOKEN'),
  voyage: at('api.voyageai.com', 'VOYAGE_API_KEY'),
  jina: at('api.jina.ai', 'JINA_API_KEY'),
  moonshot: at('api.moonshot.ai api.moonshot.cn', 'MOONSHOT_API_KEY'),
  zhipu: at('api.z.ai open.bigmodel.cn', 'ZAI_API_KEY ZHIPU_API_KEY'),
  alibaba: at(
    'dashscope.aliyuncs.com dashscope-intl.aliyuncs.com dashscope-us.aliyuncs.com',
    'DASHSCOPE_API_KEY ALIBABA_API_KEY',
  ),
  minimax: at('api.minimax.io', 'MINIMAX_API_KEY'),
  elevenlabs: at('api.elevenlabs.io', 'ELEVENLABS_API_KEY'),
  deepgram: at('api.deepgram.com', 'DEEPGRAM_API_KEY'),
  assemblyai: at('api.assemblyai.com', 'ASSEMBLYAI_API_KEY'),
};

export const OPENAI_ORIGIN = 'https://api.openai.com';

const list = (names: string): string[] => names.trim().split(/\s+/);

/** The regions that a run's certificates cover, besides any that the environment names. */
const REGIONS: Readonly<Record<string, { known: string[]; variables: string[] }>> = {
  aws: {
    known: list(`us-east-1 us-east-2 us-west-1 us-west-2 us-gov-east-1 us-gov-west-1 ca-central-1 ca-west-1 sa-east-1
      mx-central-1 eu-central-1 eu-central-2 eu-north-1 eu-south-1 eu-south-2 eu-west-1 eu-west-2 eu-west-3 il-central-1
      me-central-1 me-south-1 me-west-1 af-south-1 ap-east-1 ap-east-2 ap-northeast-1 ap-northeast-2 ap-northeast-3
      ap-south-1 ap-south-2 ap-southeast-1 ap-southeast-2 ap-southeast-3 ap-southeast-4 ap-southeast-5 ap-southeast-6
      ap-southeast-7 sa-west-1`),
    variables: ['AWS_REGION', 'AWS_DEFAULT_REGION'],
  },
  gcp: {
    known:
      list(`us-central1 us-east1 us-east4 us-east5 us-south1 us-west1 us-west2 us-west3 us-west4 northamerica-northeast1
      southamerica-east1 europe-central2 europe-north1 europe-southwest1 europe-west1 europe-west2 europe-west3
      europe-west4 europe-west6 europe-west8 europe-west9 asia-east1 asia-east2 asia-northeast1 asia-northeast3
      asia-south1 asia-southeast1 asia-southeast2 australia-southeast1 me-central1 me-central2 me-west1`),
    variables: ['GOOGLE_CLOUD_LOCATION', 'GOOGLE_VERTEX_LOCATION', 'CLOUD_ML_REGION'],
  },
  azure: {
    known: list(`eastus eastus2 westus westus3 northcentralus southcentralus canadaeast swedencentral westeurope
      francecentral uksouth switzerlandnorth japaneast australiaeast`),
    variables: [],
  },
};

/** A host of the list as the names that it stands for: one for each region, if it has one. */
export function inEachRegion(host: string, env: NodeJS.ProcessEnv): string[] {
  const [hole, cloud = ''] = /\{(\w+)\}/.exec(host) ?? [];
  const { known = [], variables = [] } = REGIONS[cloud] ?? {};
  const regions = new Set([...known, ...variables.flatMap((name) => env[name]?.match(/^[a-z\d-]+$/) ?? [])]);
  return hole ? [...regions].map((region) => host.replace(hole, region)) : [host];
}

/** The source of a pattern that a `host:port` matches if it is one of some hosts. A host without a port has any. */
export function hostsPattern(hosts: string[]): string {
  const patterns = hosts.map((host) => {
    const name = host
      .replace(/[.[\]]/g, '\\$&')
      .replace('*', '[\\w.-]+')
      .replace(/\{\w+\}/, '[a-z\\d-]+');
    return /:\d+$/.test(host) ? name : `${name}:\\d+`;
  });
  return `^(?:${patterns.join('|')})$`;
}

/** A URL's `host:port`, with the port that its scheme implies. */
export const authorityOf = ({ hostname, port, protocol }: URL): string =>
  `${hostname.replace(/\.$/, '')}:${port || (protocol === 'https:' ? 443 : 80)}`;

const PATTERNS = lazy(() =>
  Object.entries(PROVIDER_HOSTS).map(([name, { hosts }]) => ({ name, pattern: new RegExp(hostsPattern(hosts)) })),
);

/** The name of the provider that serves at an origin, if any does. */
export function providerAt(origin: string): string | undefined {
  const authority = URL.canParse(origin) ? authorityOf(new URL(origin)) : '';
  return PATTERNS().find(({ pattern }) => pattern.test(authority))?.name;
}

/** Paths to which clients report on themselves. What they send is new in every run, and they ignore the answer. */
export const TELEMETRY = /^(?:\/v1\/traces\/ingest|\/api\/event_logging\/.*)$/;
