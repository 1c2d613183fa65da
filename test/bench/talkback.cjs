const talkback = require('talkback');

const [port, path, host] = process.argv.slice(2);

talkback({
  host: host ?? 'http://127.0.0.1:1',
  port: Number(port),
  path,
  record: host ? 'NEW' : 'DISABLED',
  allowHeaders: ['content-type'],
  silent: true,
  summary: false,
  // talkback matches whole bodies, so it is spared the one field that differs in every request.
  requestDecorator: (request) => ({
    ...request,
    body: Buffer.concat([Buffer.from('{'), request.body.subarray(request.body.indexOf(',') + 1)]),
  }),
}).start();
