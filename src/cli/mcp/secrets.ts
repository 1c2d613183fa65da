import { credentialsInUrl } from '../../secrets/credentials.js';
import { SecretPolicy } from '../../secrets/policy.js';
import { isReal } from '../../secrets/shapes.js';

/** The names of variables and flags whose values are credentials. */
const SECRET_NAME =
  /(?:^|[-_])(?:\w*key|\w*token|\w*secret|pat|pass(?:word|wd|phrase)?|auth(?:orization)?|cookie|credentials?)$/i;

/** A path leads to a credential, and is none. */
const PATH = /^(?:[~.]{0,2}\/[\w.-]+\/|[A-Za-z]:\\)/;

/** The credentials in a server's environment and command line. Neither is stored, but a result may repeat them. */
export function secretsOf(env: NodeJS.ProcessEnv, words: string[]): string[] {
  const flags = words.map((word, at): [string, string] => {
    const [, name = words[at - 1] ?? '', value = word] = /^([\w-]+)(?:=|: ?(?!\/\/))(.*)$/s.exec(word) ?? [];
    return [name, value];
  });
  const policy = new SecretPolicy([]);
  for (const [name, value = ''] of [...Object.entries(env), ...flags]) {
    if (SECRET_NAME.test(name) && !PATH.test(value))
      policy.learn([value.replace(/^(?:Bearer|Basic|Token) +/i, '').trim()]);
    // A user's name that stands alone in a database's URL is no secret.
    if (/^https?:|:\/\/[^/@]*:[^/@]*@/.test(value)) policy.learn(credentialsInUrl(value).filter(isReal));
    policy.learnContent(value, false, name);
  }
  return policy.since(0).map(({ value }) => value);
}
