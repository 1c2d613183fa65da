import {
  type CassetteRow,
  type ExchangeDetail,
  type RecordingDetail,
  type Report,
  SHARED,
  type Update,
} from '../model.js';

/** Where the page gets its data: a server, or the report that is written into it. */
export interface DataSource {
  live: boolean;
  update(after: number, open: number[]): Promise<Update>;
  exchange(id: number): Promise<ExchangeDetail>;
  cassettes(): Promise<CassetteRow[]>;
  unused(): Promise<number[]>;
  recording(id: number): Promise<RecordingDetail>;
}

function serverSource(): DataSource {
  const token = new URLSearchParams(location.search).get('token');
  const base = `${location.pathname.replace(/\/$/, '')}/inspector`;
  async function get<T>(path: string): Promise<T> {
    const response = await fetch(
      `${base}/${path}${token === null ? '' : `${path.includes('?') ? '&' : '?'}token=${encodeURIComponent(token)}`}`,
    );
    const body = await response.json();
    if (!response.ok) throw new Error(body.error.message);
    return body;
  }
  return {
    live: true,
    update: (after, open) => get(`update?after=${after}&open=${open.join('.')}`),
    exchange: (id) => get(`exchanges/${id}`),
    cassettes: () => get('cassettes'),
    unused: () => get('unused'),
    recording: (id) => get(`recordings/${id}`),
  };
}

function reportSource({ texts, run, rows, exchanges, cassettes, unused, recordings }: Report): DataSource {
  async function unpack<T>(value: T | undefined): Promise<T> {
    if (!value) throw new Error('The details of this exchange were left out to keep the report small.');
    return JSON.parse(JSON.stringify(value), (_, inner: unknown) =>
      typeof inner === 'string' && inner.startsWith(SHARED) ? texts[Number(inner.slice(SHARED.length))] : inner,
    );
  }
  return {
    live: false,
    update: () => unpack({ run, rows, more: false }),
    exchange: (id) => unpack(exchanges[id]),
    cassettes: () => unpack(cassettes),
    unused: () => unpack(unused),
    recording: (id) => unpack(recordings[id]),
  };
}

const report = document.getElementById('report')?.textContent;

/** This page's data. */
export const source: DataSource = report ? reportSource(JSON.parse(report)) : serverSource();
