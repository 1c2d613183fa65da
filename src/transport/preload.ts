// What `--require` loads into each Node program under `run`.
import { type Redirection, Redirector } from './redirect.js';

// There is one for each run that the program is inside. The innermost comes last, and so sees a connection first.
const redirections: Redirection[] = JSON.parse(process.env.MOCKLLM_REDIRECT || '[]');

for (const redirection of redirections) new Redirector().set(redirection);
