import { createHash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const ICON =
  "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'><rect y='2' width='16' height='12' rx='3' fill='#4f5bd5'/><g fill='#fff'><circle cx='5' cy='8' r='2'/><circle cx='11' cy='8' r='2'/></g></svg>";

const hashOf = (text) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

/** Builds the inspector's page into dist/: one file that may run only its own script and ask only its own server. */
export async function buildInspector() {
  const { outputFiles, metafile } = await build({
    entryPoints: ['src/views/inspector/page/main.tsx', 'src/views/inspector/page/style.css'],
    bundle: true,
    minify: true,
    target: 'es2022',
    outdir: 'dist',
    write: false,
    metafile: true,
    logLevel: 'warning',
  });
  const [script, style] = ['.js', '.css'].map((end) => outputFiles.find(({ path }) => path.endsWith(end)).text);
  const policy = `default-src 'none'; script-src ${hashOf(script)}; style-src ${hashOf(style)}; img-src data:; media-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'`;
  mkdirSync('dist', { recursive: true });
  writeFileSync(
    'dist/inspector.html',
    `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>mockllm inspector</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}">
<style>${style}</style>
</head>
<body>
<noscript>The inspector needs JavaScript. If a CI server blocks it, download this file and open it from disk.</noscript>
<div id="app"></div>
<script type="application/json" id="report"></script>
<script>${script}</script>
</body>
</html>
`,
  );
  return { metafile };
}
