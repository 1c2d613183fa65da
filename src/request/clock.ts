// Today's date and the time of day, as prompts spell them. Any other date is content.

/** A moment, and the offset of the clock that saw it, in minutes east of UTC. */
export interface Moment {
  at: number;
  offset: number;
}

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;
/** How long ago a prompt may have read the clock. */
const RECENT = 10 * MINUTE;
const MONTHS = 'January February March April May June July August September October November December'.split(' ');
const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');

const MONTH = '(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}';
const WEEKDAY = '(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6}';
const ORDINAL = String.raw`\d{1,2}(?:st|nd|rd|th)?`;

const DAY_NAME = `(?:${WEEKDAYS.map((name) => `${name.slice(0, 3)}(?:${name.slice(3)})?`).join('|')})`;

/** Anything that may be a date. */
export const DATE = String.raw`(?<![A-Za-z\d])(?:${WEEKDAY},? )?(?:\d{4}[-/]\d\d[-/]\d\d(?: \(${DAY_NAME}\))?|(?<!/)\d{1,2}/\d{1,2}/\d\d(?![\d/])|\d{1,2}[/.]\d{1,2}[/.]\d{4}|${MONTH} ${ORDINAL},? \d{4}|${ORDINAL} ${MONTH},? \d{4})(?!\d)|\b${WEEKDAY} ${MONTH} [ \d]\d(?= \d\d:\d\d:\d\d)`;

/** Anything that may be a time of day, or a Unix time in seconds or milliseconds. */
export const TIME = String.raw`(?<![\d:]|[\dTC][+-])\d{1,2}:\d\d(?::\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d(?!:))?)?(?:[ \u202f]?[AaPp][Mm]\b)?(?!\d)|\b[12]\d{9}(?:\d{3})?\b`;

/** What may follow a time that `TIME` matches: the fraction of a Unix time or of a log's, an offset, or the zone in `date`'s output. */
export const TIME_SUFFIX =
  /\.\d+|,\d{3}(?=[ \]])| (?:GMT)?[+-]\d{4}\b(?: \([A-Za-z ]+ Time\))?| (?:[A-Z]{3,4}|[+-]\d\d)(?= \d{4}\b)/y;

/** Times as `ls` and syslog print them, as file names have them, and Unix times finer than milliseconds. */
export const STAMP = /[A-Z][a-z]{2} [ \d]\d \d\d:\d\d(?::\d\d)?|(?:\d{8}[T_-]?\d{6}|\d{16}|\d{19})(?!\d)/y;

/** The present moment, or another by this machine's clock. */
export function now(at = Date.now()): Moment {
  const date = new Date(at);
  return { at: date.getTime(), offset: -date.getTimezoneOffset() };
}

/** A moment as ISO 8601, with its offset. */
export function formatMoment({ at, offset }: Moment): string {
  const zone = new Date(Math.abs(offset) * MINUTE).toISOString().slice(11, 16);
  return `${new Date(at + offset * MINUTE).toISOString().slice(0, 19)}${offset < 0 ? '-' : '+'}${zone}`;
}

/** The moment that `formatMoment` wrote, if the text is one. */
export function parseMoment(text = ''): Moment | undefined {
  const at = Date.parse(text);
  return Number.isNaN(at) ? undefined : { at, offset: (Date.parse(`${text.slice(0, 19)}Z`) - at) / MINUTE || 0 };
}

/** The days since 1970 on which a moment falls: by its own clock and in UTC, now or when a run just began. */
export function daysOf({ at, offset }: Moment): number[] {
  const local = at + offset * MINUTE;
  return [local, at, local - RECENT, at - RECENT].map((time) => Math.floor(time / DAY));
}

/** A day as `2031-03-04`. */
export const spellIso = (day: number): string => new Date(day * DAY).toISOString().slice(0, 10);

/** The day on which a moment falls by its own clock, in days since 1970. */
export const dayOf = ({ at, offset }: Moment): number => Math.floor((at + offset * MINUTE) / DAY);

/** Every spelling of a day, in an order that is the same for all days. */
export function spellDay(day: number): string[] {
  const date = new Date(day * DAY);
  const [year, month, dayOfMonth] = [date.getUTCFullYear(), date.getUTCMonth() + 1, date.getUTCDate()];
  const [mm, dd] = [month, dayOfMonth].map((number) => `${number}`.padStart(2, '0'));
  const ordinal =
    dayOfMonth +
    ((dayOfMonth % 10 < 4 && Math.floor(dayOfMonth / 10) !== 1 && ['th', 'st', 'nd', 'rd'][dayOfMonth % 10]) || 'th');
  const lengths = (name = ''): string[] => [name, name.slice(0, 3)];
  const dates = [
    ...[`${year}-${mm}-${dd}`, `${year}/${mm}/${dd}`, `${month}/${dayOfMonth}/${year}`, `${mm}/${dd}/${year}`],
    ...[`${dd}/${mm}/${year}`, `${dd}.${mm}.${year}`, `${dayOfMonth}.${month}.${year}`],
    ...[`${month}/${dayOfMonth}`, `${mm}/${dd}`, `${dd}/${mm}`].map((start) => `${start}/${year % 100}`),
    ...lengths(WEEKDAYS[date.getUTCDay()]).map((name) => `${year}-${mm}-${dd} (${name})`),
    ...lengths(MONTHS[month - 1]).flatMap((name) => [
      ...[dayOfMonth, dd, ordinal].map((number) => `${name} ${number}, ${year}`),
      ...[dd, dayOfMonth].map((number) => `${name} ${number} ${year}`),
      ...[dayOfMonth, dd, ordinal].map((number) => `${number} ${name} ${year}`),
    ]),
  ];
  const weekdays = lengths(WEEKDAYS[date.getUTCDay()]).flatMap((name) => [`${name}, `, `${name} `]);
  const unix = `${weekdays[3]}${MONTHS[month - 1]?.slice(0, 3)} ${`${dayOfMonth}`.padStart(2)}`;
  return [...['', ...weekdays].flatMap((weekday) => dates.map((text) => weekday + text)), unix];
}

/** The day that some text spells, if that day is today at the moment. */
export function todayIn(text: string, moment: Moment): number | undefined {
  const numbers = text.match(/\d+/g)?.map(Number) ?? [];
  const isIso = /^\d{4}-\d\d-\d\d$/.test(text);
  // Spelling a day out is slow, and most dates fail a look at the day of the month.
  const mayBe = (day: number): boolean => numbers.includes(new Date(day * DAY).getUTCDate());
  return [...new Set(daysOf(moment))].find(
    (day) => mayBe(day) && (isIso ? text === spellIso(day) : spellDay(day).includes(text)),
  );
}

const SAYS_NOW =
  /(?:\b(?:now|currently|it is|it's|time is|clock|(?:current|local|utc|date and|'s)[ _]?time)|(?:^|[\n<"(]|[.,;] )time)(?: is)?\W{0,4}$/i;

/** Whether the text before a time of day says that it is the present one. */
export const saysNow = (before: string): boolean => SAYS_NOW.test(before);

/**
 * Whether text that matches `TIME` was read off the clock. It was if it is beside today's date and counts seconds, or
 * if it lies in the last few minutes. Without seconds it must also be beside today's date or be `called` the present
 * time, since "open at 09:00" means the same at five past nine.
 */
export function isClockTime(text: string, moment: Moment, besideToday: boolean, called: boolean): boolean {
  if (!text.includes(':')) return Math.abs(Number(text.padEnd(13, '0')) - moment.at) < 60 * MINUTE;
  const [hours = 0, minutes = 0, seconds = 0] = text.split(':').map((part) => Number.parseFloat(part));
  if (besideToday && seconds > 0) return true;
  if (!besideToday && !called && !/:.*:/.test(text)) return false;
  const hour = /m$/i.test(text) ? (hours % 12) + (/pm$/i.test(text) ? 12 : 0) : hours;
  return [moment.offset, 0].some((offset) => {
    const age = (moment.at + offset * MINUTE - (hour * 60 + minutes) * MINUTE + MINUTE) % DAY;
    return age < RECENT + MINUTE;
  });
}

/** Whether text that matches `STAMP` was read off the clock. */
export function isRecentStamp(text: string, moment: Moment): boolean {
  if (text.includes(':')) return isClockTime(text.slice(text.lastIndexOf(' ') + 1), moment, false, true);
  const [, year, month, day, hours, minutes] = /^(\d{4})(\d\d)(\d\d)\D?(\d\d)(\d\d)\d\d$/.exec(text) ?? [];
  if (!year) return isClockTime(text.slice(0, 13), moment, false, true);
  const isToday = todayIn(`${year}-${month}-${day}`, moment) !== undefined;
  return isToday && isClockTime(`${hours}:${minutes}`, moment, true, true);
}

/** A date or a time that was read off the clock at one moment, as it would have been spelled at another. */
export function respell(text: string, from: Moment, to: Moment): string {
  const day = todayIn(text, from);
  if (day !== undefined) return spellDay(dayOf(to))[spellDay(day).indexOf(text)] ?? text;
  if (!text.includes(':')) return `${to.at}`.slice(0, text.length);
  const [hours = '', minutes] = formatMoment(to).slice(11, 16).split(':');
  if (!/m$/i.test(text)) return text.replace(/^\d+:\d\d/, `${hours}:${minutes}`);
  const half = Number(hours) < 12 ? 'AM' : 'PM';
  return text
    .replace(/^\d+:\d\d/, `${Number(hours) % 12 || 12}:${minutes}`)
    .replace(/[ap]m$/i, (was) => (/m/.test(was) ? half.toLowerCase() : half));
}
