const DECLARED =
  /(?:<cwd>|[Ww]orking (?:in the )?(?:directory|folder)(?: is)?:? +|Workspace Directories:\**\s+- +)[`"]?((?:\/|[A-Za-z]:[\\/])[^\s<>`"][^\r\n<>`"]{0,1000})(<\/|[`"])?/;

/** A word that shows the path to have ended, and a sentence to go on. */
const PROSE = /^(?:[/(]|(?:and|or|is|with|for|in|on|at|to|as|but|so|which|where|when)$)/;

/** The path at the start of a line that nothing closes. Its names may hold spaces. */
function pathIn(line: string): string {
  const words = line.split(/(?<=[.,;:]) |\s\s/)[0]?.split(' ') ?? [];
  const prose = words.findIndex((word, at) => at > 0 && PROSE.test(word));
  if (prose < 0 && words.length <= 5 && words.join(' ') === line) return line;
  const named = words.slice(0, prose < 0 ? 5 : prose);
  return named.slice(0, named.findLastIndex((word) => /[\\/]/.test(word)) + 1).join(' ');
}

/** The working folder that an agent declares in its system prompt or context. */
export function declaredFolder(texts: string[]): string | undefined {
  for (const text of texts) {
    const { 0: whole = '', 1: line, 2: close } = DECLARED.exec(text) ?? [];
    if (!line) continue;
    const enclosed = close !== undefined && /[>`"]/.test(whole.charAt(whole.indexOf(line) - 1));
    const folder = (enclosed ? line : pathIn(line.trimEnd())).replace(/[\s.,;/\\]{1,9}$/, '');
    if (/[\\/]/.test(folder)) return folder;
  }
  return undefined;
}
