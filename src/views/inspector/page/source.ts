import { type Report, type Resources, SHARED } from '../model.js';

const embedded = document.getElementById('report')?.textContent;
const report: Report | undefined = embedded ? JSON.parse(embedded) : undefined;

/** Whether the page's data comes from a running server, and not from a report that is written into the page. */
export const isLive = !report;

/** The server could not be reached. */
export class NoAnswer extends Error {}

async function fromServer<T>(path: string, query: Record<string, string>): Promise<T> {
  const token = new URLSearchParams(location.search).get('token');
  const search = new URLSearchParams(token === null ? query : { ...query, token });
  const [ok, body] = await fetch(`${location.pathname.replace(/\/$/, '')}/inspector/${path}?${search}`)
    .then(async (response) => [response.ok, await response.json()])
    .catch(() => Promise.reject(new NoAnswer('The server has stopped, or cannot be reached.')));
  if (!ok) throw new Error(body.error.message);
  return body;
}

/** A resource that is written into the page, if it is. */
export function written<Path extends keyof Resources>(path: Path): Resources[Path] | undefined {
  const packed = report?.resources[path];
  const unpack = (_: string, inner: unknown): unknown =>
    typeof inner === 'string' && inner.startsWith(SHARED) ? report?.texts[Number(inner.slice(SHARED.length))] : inner;
  return packed ? JSON.parse(JSON.stringify(packed), unpack) : undefined;
}

/** Loads one of the resources that the page shows. */
export async function load<Path extends keyof Resources>(path: Path, query = {}): Promise<Resources[Path]> {
  const resource = isLive ? await fromServer<Resources[Path]>(path, query) : written(path);
  if (!resource) throw new Error('This was left out to keep the report small.');
  return resource;
}

/** Whether the page is of a run, and not only of how one ended or of a review. */
export const hasRun = !report || 'update' in report.resources;
