import { expect, test } from 'mockllm/playwright';

async function ask(page, customer, message) {
  await page.goto(`/?customer=${customer}`);
  await page.getByLabel('Message').fill(message);
  await page.getByRole('button', { name: 'Send' }).click();
  await expect(page.getByRole('heading')).not.toHaveText('New chat');
  return page.getByRole('article');
}

// These two send the same prompt, and each has its own answer.
test('finds an order that is on its way', async ({ page }) => {
  await expect(await ask(page, 'ada', 'Where is my order?')).toHaveText('You ordered a kettle. It is on its way.');
});

test('finds an order that has arrived', async ({ page, mock }) => {
  await expect(await ask(page, 'lin', 'Where is my order?')).toHaveText('You ordered a lamp. It is delivered.');
  // The embedding, two steps and the title, and nothing of the other worker's.
  expect(mock.journal()).toHaveLength(4);
});

test('answers from the page on returns', async ({ page }) => {
  await expect(await ask(page, 'ada', 'Can I send it back?')).toContainText('within 30 days');
});

test('gives a title through the API', async ({ request }) => {
  const response = await request.post('/title', { data: { message: 'Is the lamp red?' } });
  expect(await response.text()).toBe('About the lamp');
});
