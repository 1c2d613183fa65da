// MCP servers made with the official SDKs. Run as `node servers.js <sessions|stateless> <name>`, one speaks over stdio.
import { randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';

const said = (text) => ({ content: [{ type: 'text', text }] });
const CONFIRMATION = { type: 'object', properties: { reason: { type: 'string' } } };
const toolsNamed = (names) => ({ tools: names.map((name) => ({ name, inputSchema: { type: 'object' } })) });

/** A server of the protocol with sessions. */
export async function sessionServer(name) {
  const { Server } = await import('@modelcontextprotocol/sdk/server/index.js');
  const types = await import('@modelcontextprotocol/sdk/types.js');
  const capabilities = { tools: { listChanged: true }, resources: {}, logging: {} };
  const server = new Server({ name, version: '1.0.0' }, { capabilities });
  const sample = async (text, options) => {
    const messages = [{ role: 'user', content: { type: 'text', text } }];
    return (await server.createMessage({ messages, maxTokens: 9 }, options)).content.text;
  };
  let count = 0;
  const tools = {
    weather: ({ city }) => said(`${name} says it is sunny in ${city}.\nNo wind.`),
    count: () => said(`${++count}`),
    echo: (args) => ({ ...said(`got ${JSON.stringify(args)}`), structuredContent: args }),
    environment: () => said(`I use ${process.env.SHOP_CREDENTIAL_KEY} and ${process.argv.at(-1)}`),
    crash: () => process.exit(3),
    hang: () => new Promise(() => undefined),
    async steps({ total }, { _meta: { progressToken } = {}, sendNotification }) {
      for (let progress = 1; progress <= total && progressToken !== undefined; progress++) {
        await sendNotification({ method: 'notifications/progress', params: { progressToken, progress, total } });
        await setTimeout(3);
      }
      return said('done');
    },
    // A request that names no related one goes on the GET stream.
    async deploy({ to, aside }, { requestId }) {
      const question = { message: `Deploy to ${to}?`, requestedSchema: CONFIRMATION };
      const { action, content } = await server.elicitInput(question, aside ? {} : { relatedRequestId: requestId });
      return said(action === 'accept' ? `deployed to ${to}: ${content.reason}` : `left ${to} alone`);
    },
    async compare(_, { requestId }) {
      const options = { relatedRequestId: requestId };
      const both = await Promise.all([sample('one', options), sample('two', options)]);
      const { roots } = await server.listRoots(undefined, options);
      return said(`${both.join(' and ')} in ${roots[0].uri}`);
    },
    grow() {
      void setTimeout(10).then(() => server.sendToolListChanged());
      return said('growing');
    },
    async resume(_, { closeSSEStream }) {
      closeSSEStream();
      await setTimeout(20);
      return said('resumed');
    },
  };
  server.setRequestHandler(types.ListToolsRequestSchema, () => toolsNamed(Object.keys(tools)));
  server.setRequestHandler(types.ReadResourceRequestSchema, ({ params: { uri } }) => ({
    contents: [{ uri, text: `The text of ${uri}` }],
  }));
  server.setRequestHandler(types.CallToolRequestSchema, ({ params }, extra) => {
    return tools[params.name](params.arguments ?? {}, extra);
  });
  return server;
}

/** Makes the servers of the stateless protocol. `changed` announces a new list of tools. */
export async function statelessFactory(name, changed) {
  const { Server, acceptedContent, inputRequired } = await import('@modelcontextprotocol/server');
  return () => {
    const server = new Server({ name, version: '2.0.0' }, { capabilities: { tools: { listChanged: true } } });
    const tools = {
      weather: ({ city }) => said(`${name} says it is raining in ${city}.`),
      async steps({ total }, { _meta: { progressToken } = {}, notify }) {
        for (let progress = 1; progress <= total && progressToken !== undefined; progress++) {
          await notify({ method: 'notifications/progress', params: { progressToken, progress, total } });
          await setTimeout(3);
        }
        return said('done');
      },
      deploy({ to }, { inputResponses }) {
        const sure = inputRequired.elicit({ message: `Deploy to ${to}?`, requestedSchema: CONFIRMATION });
        if (!inputResponses) return inputRequired({ inputRequests: { sure }, requestState: randomUUID() });
        const content = acceptedContent(inputResponses, 'sure');
        return said(content ? `deployed to ${to}: ${content.reason}` : `left ${to} alone`);
      },
      grow() {
        void setTimeout(10).then(changed ?? (() => server.sendToolListChanged()));
        return said('growing');
      },
      hang: () => new Promise(() => undefined),
    };
    server.setRequestHandler('tools/list', () => toolsNamed(Object.keys(tools)));
    server.setRequestHandler('tools/call', ({ params }, { mcpReq }) => tools[params.name](params.arguments, mcpReq));
    return server;
  };
}

if (process.argv[1] === import.meta.filename) {
  const [kind, name] = process.argv.slice(2);
  if (process.env.MCP_TEST_STARTS) appendFileSync(process.env.MCP_TEST_STARTS, `${name}\n`);
  if (kind === 'sessions') {
    const { StdioServerTransport } = await import('@modelcontextprotocol/sdk/server/stdio.js');
    await (await sessionServer(name)).connect(new StdioServerTransport());
  } else (await import('@modelcontextprotocol/server/stdio')).serveStdio(await statelessFactory(name));
}
