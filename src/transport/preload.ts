// What `--require` loads into each Node program under `run`.
import { Redirector } from './redirect.js';

const { MOCKLLM_REDIRECT: redirection } = process.env;

if (redirection) new Redirector().set(JSON.parse(redirection));
