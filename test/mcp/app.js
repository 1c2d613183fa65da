// An app with MCP servers: `node app.js <JSON list of [server, city]>`. A server is a URL, or a command and its arguments.
// Like many agents it takes a failed call in its stride, and prints what it got.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

for (const [server, city] of JSON.parse(process.argv[2])) {
  const client = new Client({ name: 'app', version: '1.0.0' });
  await client.connect(
    typeof server === 'string' ? new StreamableHTTPClientTransport(new URL(server)) : new StdioClientTransport(server),
  );
  const text = await client.callTool({ name: 'weather', arguments: { city } }).then(
    ({ content }) => content[0].text,
    ({ message }) => message,
  );
  process.stdout.write(`${text.split('\n')[0]}\n`);
  await client.close();
}
