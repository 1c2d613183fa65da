import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { firstOf } from '../../../base/graphemes.js';
import { directed, directionOf, withQuotations } from './bidi.js';
import { counted, number } from './format.js';
import { useKeys } from './hooks.js';
import { currentRoute, go, hrefOf, overviewRoute } from './route.js';

/** A word in the colour of what it stands for. */
export function Badge({ word }: { word: string }): VNode {
  return <span class={`badge tone-${word}`}>{word}</span>;
}

/** Users' text on one line, which takes the room that is left and is cut at its own end. */
export function Excerpt({ text, title = text }: { text: string; title?: string }): VNode {
  return (
    <span class="grow" dir={directionOf(text)} title={title}>
      {withQuotations(text)}
    </span>
  );
}

/** What stands in for something that a link names and that is not there. */
export function Gone({ title, why }: { title: string; why: string }): VNode {
  return (
    <div class="panel overview">
      <h2>{title}</h2>
      <p>{why}</p>
      <a href={hrefOf(overviewRoute())}>Go to the overview</a>
    </div>
  );
}

/** The pane beside a list. On a narrow screen it takes the list's place while something is selected. */
export function Pane({ children }: { children: ComponentChildren }): VNode {
  return (
    <main>
      <a class="back" href={hrefOf(overviewRoute())}>
        ← Back to the list
      </a>
      {children}
    </main>
  );
}

/** A part of a view under its heading. */
export function Section({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <section>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

/** A message set off in the colour of a verdict. */
export function Callout({ tone = 'miss', text }: { tone?: string; text?: string }): VNode | null {
  return text ? <p class={`callout tone-${tone}`}>{directed(text)}</p> : null;
}

/** Text that is folded past a length, so that a long prompt does not bury the rest. */
export function Folded({ text, most = 1200, mono }: { text: string; most?: number; mono?: boolean }): VNode {
  const [open, setOpen] = useState(false);
  const start = firstOf(text, most)
    .split('\n', Math.min(most / 60, text.length))
    .join('\n');
  const long = text.length > start.length + 100;
  return (
    <div>
      <div class={mono ? 'text mono' : 'text'}>{directed(long && !open ? `${start}…` : text)}</div>
      {long && (
        <button type="button" class="link" aria-expanded={open} onClick={() => setOpen(!open)}>
          {open ? 'Show less' : `Show all ${counted(text.length, 'character')}`}
        </button>
      )}
    </div>
  );
}

/** Copies text. Where the browser allows no clipboard, as on plain HTTP beyond loopback, there is no button. */
export function Copy({ text, what }: { text: string; what: string }): VNode | null {
  const [label, setLabel] = useState('Copy');
  if (!navigator.clipboard) return null;
  async function copy(): Promise<void> {
    const copied = navigator.clipboard.writeText(text).then(() => 'Copied');
    setLabel(await copied.catch(() => 'Not allowed'));
    setTimeout(() => setLabel('Copy'), 1500);
  }
  return (
    <button type="button" class="copy" aria-label={`${label} ${what}`} onClick={copy}>
      {label}
    </button>
  );
}

/** Code with a button that copies it. */
export function Code({ text, what }: { text: string; what: string }): VNode {
  return (
    <div class="code">
      <Copy text={text} what={what} />
      <Folded text={text} most={6000} mono />
    </div>
  );
}

interface PagedProps<T> {
  items: T[];
  noun: string;
  size: number;
  /** Start with the last items, and not the first. */
  latest?: boolean;
  children(item: T, index: number): VNode;
}

/** A long list, shown some items at a time. */
export function Paged<T>({ items, noun, size, latest, children }: PagedProps<T>): VNode {
  const [shown, setShown] = useState(size);
  const left = items.length - shown;
  const from = latest ? Math.max(0, left) : 0;
  const more = left > 0 && (
    <button type="button" class="more" onClick={() => setShown(shown * 3)}>
      Show {latest ? 'earlier' : 'more'} {noun} ({number(left)} hidden)
    </button>
  );
  return (
    <>
      {latest && more}
      {items.slice(from, from + shown).map((item, index) => children(item, from + index))}
      {!latest && more}
    </>
  );
}

/** Panels by name, of which the URL selects one. The digits select them too. */
export function Tabs({ panels, chosen }: { panels: Record<string, VNode | undefined>; chosen?: string }): VNode {
  const names = Object.keys(panels).filter((name) => panels[name]);
  const found = names.findIndex((name) => name.toLowerCase() === chosen);
  const at = Math.max(0, found);
  const choose = (index: number, how?: 'replace'): void =>
    go({ ...currentRoute(), tab: names[index]?.toLowerCase() }, how);
  useKeys(Object.fromEntries(names.map((_, index) => [`${index + 1}`, () => choose(index)])));
  function move({ key }: KeyboardEvent, from: number): void {
    const by = key === 'ArrowLeft' ? -1 : key === 'ArrowRight' ? 1 : 0;
    const next = (from + by + names.length) % names.length;
    if (by === 0) return;
    choose(next, 'replace');
    document.getElementById(`tab-${next}`)?.focus();
  }
  return (
    <>
      <div class="tabs" role="tablist">
        {names.map((name, index) => (
          <button
            key={name}
            type="button"
            role="tab"
            id={`tab-${index}`}
            aria-selected={index === at}
            tabIndex={index === at ? 0 : -1}
            onClick={() => choose(index)}
            onKeyDown={(event) => move(event, index)}
          >
            {name}
          </button>
        ))}
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div class="panel" role="tabpanel" aria-labelledby={`tab-${at}`} tabIndex={0} key={names[at]}>
        {panels[names[at] ?? '']}
      </div>
    </>
  );
}

/** Short facts on one line. */
export function Facts({ facts }: { facts: (string | false | undefined)[] }): VNode {
  return <p class="facts spaced">{facts.map((fact) => fact && <span key={fact}>{fact}</span>)}</p>;
}

/** Figures side by side, each over its name. Those without a value are left out. */
export function Figures({ figures }: { figures: Record<string, string | number | undefined> }): VNode {
  const known = Object.entries(figures).filter(([, value]) => value !== undefined);
  return (
    <dl class="figures">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{typeof value === 'number' ? number(value) : value}</dd>
        </div>
      ))}
    </dl>
  );
}
