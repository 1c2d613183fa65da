import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

const inCodex = (cmd) => ({ tool: 'exec', args: `text(await tools.exec_command(${JSON.stringify({ cmd })}))` });

/**
 * How to run each agent. `setUp` writes its settings and gives its variables, `command` is one turn, and the rest are
 * the tool calls with which it reads a file, writes one, searches the project and runs a command.
 */
export const AGENTS = {
  codex: {
    package: '@openai/codex@0.177',
    setUp(url, home) {
      write(
        join(home, '.codex/config.toml'),
        `openai_base_url = "${url}/v1"\ncheck_for_update_on_startup = false\n[analytics]\nenabled = false\n`,
      );
      return { CODEX_API_KEY: 'dummy' };
    },
    command: (prompt, again) => [
      'exec',
      '--skip-git-repo-check',
      '--sandbox=workspace-write',
      ...(again ? ['resume', '--last'] : []),
      prompt,
    ],
    read: (path) => inCodex(`cat ${path}`),
    write: (path, text) => inCodex(`echo ${text} > ${path}`),
    search: (pattern) => inCodex(`grep -r '${pattern}' "$PWD"`),
    shell: inCodex,
  },
  gemini: {
    package: '@google/gemini-cli@0.72',
    setUp(url, home) {
      const settings = {
        security: { auth: { selectedType: 'gemini-api-key' } },
        privacy: { usageStatisticsEnabled: false },
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      };
      write(join(home, '.gemini/settings.json'), JSON.stringify(settings));
      return { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: 'dummy', GEMINI_CLI_TRUST_WORKSPACE: 'true' };
    },
    command: (prompt, again) => ['--yolo', '-p', prompt, ...(again ? ['-r', 'latest'] : [])],
    read: (path) => ({ tool: 'read_file', args: { file_path: path } }),
    write: (path, content) => ({ tool: 'write_file', args: { file_path: path, content } }),
    search: (pattern) => ({ tool: 'grep_search', args: { pattern } }),
    shell: (command) => ({ tool: 'run_shell_command', args: { command } }),
  },
  opencode: {
    package: 'opencode-ai@1.19',
    setUp(url) {
      const options = { baseURL: `${url}/v1`, apiKey: 'dummy' };
      const provider = { mock: { npm: '@ai-sdk/openai-compatible', options, models: { 'gpt-test': {} } } };
      return {
        OPENCODE_CONFIG_CONTENT: JSON.stringify({ provider, model: 'mock/gpt-test' }),
        OPENCODE_DISABLE_AUTOUPDATE: '1',
        OPENCODE_DISABLE_MODELS_FETCH: '1',
        OPENCODE_DISABLE_DEFAULT_PLUGINS: '1',
      };
    },
    command: (prompt, again) => ['run', '--pure', ...(again ? ['-c'] : []), prompt],
    read: (path) => ({ tool: 'read', args: { filePath: path } }),
    write: (path, text) => ({
      tool: 'apply_patch',
      args: { patchText: `*** Begin Patch\n*** Add File: ${path}\n+${text}\n*** End Patch` },
    }),
    search: (pattern) => ({ tool: 'grep', args: { pattern } }),
    shell: (command) => ({ tool: 'bash', args: { command, description: 'Runs a command' } }),
  },
};
