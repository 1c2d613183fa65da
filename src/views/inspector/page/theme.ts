const KEY = 'mockllm-theme';
const { style } = document.documentElement;

/** Uses the browser's storage, unless it refuses that, as it does in a sandboxed frame. */
function withStorage(use: (storage: Storage) => void): void {
  try {
    use(localStorage);
  } catch {
    // The theme then lasts as long as the page.
  }
}

/** Applies the theme that was last chosen. Without one, the page follows the system's. */
export function restoreTheme(): void {
  withStorage((storage) => {
    style.colorScheme = storage.getItem(KEY) ?? '';
  });
}

/** Switches between light and dark, and remembers that. */
export function switchTheme(): void {
  const dark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  style.colorScheme = dark ? 'light' : 'dark';
  withStorage((storage) => storage.setItem(KEY, style.colorScheme));
}
