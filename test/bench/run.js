// `npm run bench` runs every part; `npm run bench -- cpu start` runs only those.
import { cpus } from 'node:os';
import { features, memory, workflow } from './features.js';
import { cpu, pacing, recording, start } from './peers.js';
import { review } from './review.js';
import { sockets } from './sockets.js';
import { workload } from './workload.js';
import { writing } from './writing.js';

const parts = { workload, cpu, start, pacing, recording, writing, sockets, features, review, workflow, memory };
const asked = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts);
const unknown = asked.find((name) => !(name in parts));
if (unknown) throw new Error(`There is no part "${unknown}"; the parts are ${Object.keys(parts).join(', ')}.`);

console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0].model}`);
for (const name of asked) await parts[name]();
