import { type Dirent, readdirSync } from 'node:fs';
import { relative } from 'node:path';

/** What a folder holds, or nothing if it cannot be read. */
export function childrenOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** A path from the working folder, which is the same in every checkout and on every system. */
export const portablePath = (path: string): string => relative('', path).replaceAll('\\', '/');
