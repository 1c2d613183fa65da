// What `--require` loads into each Node program under `run`.
import { isLoopback } from '../base/loopback.js';
import { NameContext } from './propagation.js';
import { type Redirection, Redirector } from './redirect.js';

// There is one for each run that the program is inside. The innermost comes last, and so sees a connection first.
const redirections: Redirection[] = JSON.parse(process.env.MOCKLLM_REDIRECT || '[]');

const redirectors = redirections.map((redirection) => new Redirector().set(redirection));

// The app's other services on this machine get the name too, so that it reaches the one that calls the model.
if (redirectors.length > 0)
  new NameContext(
    (url) => isLoopback(url.hostname) || redirectors.some((one) => one.leadsToServer(url)),
  ).followRequests();
