import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { number } from './format.js';
import { useKeys } from './hooks.js';
import { currentRoute, go, type PageRoute } from './route.js';

/** A line of a list. One with an `id` can be selected; the others are headings. */
export interface Line {
  kind: 'cassette' | 'turn' | 'item' | 'aside';
  id?: number;
  render(): ComponentChildren;
}

const HEIGHT = 30;
const SPARE_LINES = 8;

/**
 * Moves the selection by some items. It starts from the URL, since keys can repeat faster than the page renders.
 * Back returns to where the moving began, and not through every item on the way.
 */
function selectAmong(lines: Line[], by: number, run?: string): void {
  const ids = lines.flatMap(({ id }) => id ?? []);
  const route = currentRoute();
  const at = route.id === undefined ? -1 : ids.indexOf(route.id);
  const id = ids[Math.min(ids.length - 1, Math.max(0, at + by))];
  if (id !== undefined) go({ ...route, id, run }, at < 0 ? 'assign' : 'replace');
}

interface ListProps {
  lines: Line[];
  selected?: number;
  label: string;
  /** The run that the ids belong to, if they belong to one. */
  run?: string;
}

const MOVES: Record<string, number> = { ArrowDown: 1, ArrowUp: -1, PageDown: 15, PageUp: -15, End: 1e9, Home: -1e9 };

/** A list of any length, of which only the lines in view are in the document. */
export function List({ lines, selected, label, run }: ListProps): VNode {
  const box = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  const at = selected === undefined ? -1 : lines.findIndex(({ id }) => id === selected);
  useKeys({ j: () => selectAmong(lines, 1, run), k: () => selectAmong(lines, -1, run) });
  useLayoutEffect(() => {
    const { current } = box;
    if (!current) return;
    // Two lines above it stay in view, which for a first step are its headings.
    const [least, most] = [(at + 2) * HEIGHT - current.clientHeight, (at - 2) * HEIGHT];
    if (at >= 0) current.scrollTop = Math.min(Math.max(current.scrollTop, least), most);
    setTop(current.scrollTop);
  }, [selected, at >= 0]);
  const count = Math.ceil(Math.max(screen.height, innerHeight) / HEIGHT) + 2 * SPARE_LINES;
  const first = Math.max(0, Math.min(Math.floor(top / HEIGHT) - SPARE_LINES, lines.length - count));
  return (
    <div
      ref={box}
      id="list"
      role="listbox"
      aria-label={label}
      aria-activedescendant={at < 0 ? undefined : `line-${selected}`}
      tabIndex={0}
      onScroll={({ currentTarget }) => setTop(currentTarget.scrollTop)}
      onKeyDown={(event) => {
        const by = MOVES[event.key];
        if (by === undefined) return;
        event.preventDefault();
        selectAmong(lines, by, run);
      }}
    >
      <div style={{ height: `${lines.length * HEIGHT}px`, paddingTop: `${first * HEIGHT}px` }}>
        {lines.slice(first, first + count).map(({ kind, id, render }, index) =>
          id === undefined ? (
            <div key={`heading-${first + index}`} class={`line ${kind}`}>
              {render()}
            </div>
          ) : (
            // biome-ignore lint/a11y/useKeyWithClickEvents lint/a11y/useFocusableInteractive: the list has the focus and the keys
            <div
              key={id}
              id={`line-${id}`}
              class={`line ${kind}`}
              role="option"
              aria-selected={id === selected}
              onClick={() => go({ ...currentRoute(), id, run })}
            >
              {render()}
            </div>
          ),
        )}
      </div>
    </div>
  );
}

/** What a list is narrowed to: a search, and any of some words. */
export interface Filter {
  search: string;
  words: string[];
}

/** The filter that a route holds. */
export const filterOf = ({ search = '', only = '' }: PageRoute): Filter => ({
  search,
  words: only.split(',').filter(Boolean),
});

const onChange = ({ search, words }: Filter): void => go({ ...currentRoute(), search, only: words.join() }, 'replace');

interface FilterProps {
  filter: Filter;
  /** How many items each word would keep. */
  counts: [word: string, count: number][];
  placeholder: string;
}

/** The search field and the filter buttons over a list. */
export function FilterBar({ filter, counts, placeholder }: FilterProps): VNode {
  const field = useRef<HTMLInputElement>(null);
  const { words } = filter;
  useKeys({ '/': () => field.current?.focus() });
  const toggle = (word: string): void =>
    onChange({ ...filter, words: words.includes(word) ? words.filter((one) => one !== word) : [...words, word] });
  return (
    <div class="filters">
      <input
        ref={field}
        type="search"
        dir="auto"
        aria-label="Search"
        placeholder={placeholder}
        value={filter.search}
        onInput={({ currentTarget }) => onChange({ ...filter, search: currentTarget.value })}
        onKeyDown={({ key }) =>
          ['Enter', 'ArrowDown', 'Escape'].includes(key) && document.getElementById('list')?.focus()
        }
      />
      {counts
        .filter(([word, count]) => count > 0 || words.includes(word))
        .map(([word, count]) => (
          <button
            key={word}
            type="button"
            class={`chip tone-${word}`}
            aria-pressed={words.includes(word)}
            onClick={() => toggle(word)}
          >
            {word} <b>{number(count)}</b>
          </button>
        ))}
    </div>
  );
}
