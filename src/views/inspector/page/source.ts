import { type Report, type Resources, SHARED } from '../model.js';

const embedded = document.getElementById('report')?.textContent;
const report: Report | undefined = embedded ? JSON.parse(embedded) : undefined;

/** Whether the page's data comes from a running server, and not from a report that is written into the page. */
export const isLive = !report;

async function fromServer<T>(path: string, query: Record<string, string>): Promise<T> {
  const token = new URLSearchParams(location.search).get('token');
  const search = new URLSearchParams(token === null ? query : { ...query, token });
  const response = await fetch(`${location.pathname.replace(/\/$/, '')}/inspector/${path}?${search}`);
  const body = await response.json();
  if (!response.ok) throw new Error(body.error.message);
  return body;
}

/** Loads one of the resources that the page shows. */
export async function load<Path extends keyof Resources>(path: Path, query = {}): Promise<Resources[Path]> {
  if (!report) return fromServer(path, query);
  const packed = report.resources[path];
  if (!packed) throw new Error('The details of this exchange were left out to keep the report small.');
  return JSON.parse(JSON.stringify(packed), (_, inner: unknown) =>
    typeof inner === 'string' && inner.startsWith(SHARED) ? report.texts[Number(inner.slice(SHARED.length))] : inner,
  );
}
