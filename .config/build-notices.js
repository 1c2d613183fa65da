import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

/** Writes the licence of each library that has files among those bundled into dist/. */
export function writeNotices(inputs) {
  const folders = new Set(inputs.flatMap((input) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []));
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
    const texts = readdirSync(folder).flatMap((file) =>
      /^licen[cs]e/i.test(file) ? readFileSync(`${folder}/${file}`, 'utf8') : [],
    );
    return `${name} ${version} (${license})\n\n${texts.join('\n')}`;
  });
  writeFileSync('dist/NOTICES.txt', notices.join(`\n${'-'.repeat(80)}\n`));
}
