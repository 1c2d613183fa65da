// Loaded into each server under test, to report its CPU time and memory when asked.
process.on('message', () => {
  globalThis.gc?.();
  const { user, system } = process.cpuUsage();
  const { rss, heapUsed, external } = process.memoryUsage();
  process.send({ cpu: user + system, rss, live: heapUsed + external });
});
process.channel.unref();
