// What `import` loads. It waits for the port, which `require` cannot, so that `--import` has it open before the app loads.
import { ready } from './node-test.js';

export * from './node-test.js';
export { default } from './node-test.js';

await ready;
