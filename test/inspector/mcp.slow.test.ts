import { expect as see } from '@playwright/test';
import { expect, test } from 'vitest';
import { httpServer, using } from '../mcp/support.js';
import { cli, record } from '../support/harness.js';
import { inspected, useBrowser } from './browser.js';

const open = useBrowser();

test('an MCP exchange names its server, method and tool, with its arguments and result', {
  timeout: 60_000,
}, async () => {
  const use = ({ url }) =>
    using(`${url}/shop`, async ({ call, client }) => {
      await client.listTools();
      await call('weather', { city: 'Oslo' });
      await call('deploy');
      await call('absent').catch(() => undefined);
    });
  const { dir } = await record((await httpServer()).url, use);
  const { stdout } = await cli(['show', dir]);
  expect(stdout).toMatch(
    /MCP \/shop tools\/call weather\n +tool: +weather \{"city":"Oslo"\}\n +result: +shop says it is sunny in Oslo/,
  );
  expect(stdout).toMatch(/server: +elicitation\/create .*\n +client: +.*tests pass/);
  expect(stdout).not.toContain('jsonrpc');

  const { mock } = await inspected({ cassettes: dir });
  await use(mock);
  const page = await open(mock.inspectorUrl);
  await see(page.locator('.troubles a')).toHaveText([/^errorMCP \/shop tools\/call absent.*\(-32603\)$/]);
  await page.getByRole('option', { name: /sunny in Oslo/ }).click();
  const said = ['tool callweather{"city":"Oslo"}', 'tool resultshop says it is sunny in Oslo. No wind.'];
  await see(page.getByRole('heading', { level: 2 })).toContainText('MCP /shop tools/call weather');
  await see(page.locator('.saying')).toHaveText(said);
  await page.getByRole('link', { name: /\.yaml/ }).click();
  await see(page.getByRole('tab', { name: 'YAML' })).toBeVisible();
  await see(page.locator('.saying')).toHaveText(said);
  await page.getByRole('searchbox').fill('sunny');
  await see(page.getByRole('option')).toHaveText([/weather/]);
});
