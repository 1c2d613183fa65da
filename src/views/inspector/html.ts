import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { lazy } from '../../base/lazy.js';

/** The built page. It asks its server for data unless a report has been written into it. */
export const pageHtml = lazy(() => readFileSync(createRequire(import.meta.url).resolve('#inspector-page'), 'utf8'));
