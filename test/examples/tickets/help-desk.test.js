// The tests share one database, so ids depend on their order, and codes and times differ in every run.
// The cassettes in __cassettes__ were recorded from a stand-in provider, stand-in.js.
import { expect, test } from 'mockllm/vitest';
import { createTicket, urgentTickets } from './database.js';
import { chat } from './help-desk.js';

test('opens a ticket', async () => {
  const reply = await chat('ada', 'Open a ticket for "Printer jams" at priority 2');
  expect(reply).toContain(`ticket #${urgentTickets('ada')[0].id}.`);
});

test('lists the most urgent tickets', async () => {
  createTicket('bob', { title: 'Typo in the footer', priority: 1 });
  createTicket('bob', { title: 'Checkout is down', priority: 5 });
  createTicket('bob', { title: 'Search is slow', priority: 3 });
  createTicket('eve', { title: 'Invoice is missing', priority: 4 });
  expect(await chat('bob', 'What is most urgent?')).toContain('Checkout is down');
});

test('closes the ticket that it has just opened', async () => {
  await chat('cy', 'Open a ticket for "Lost badge" at priority 1');
  await chat('cy', 'Found it, close that');
  expect(urgentTickets('cy')).toMatchObject([{ title: 'Lost badge', status: 'closed' }]);
});

test('says so when a ticket is refused', async () => {
  expect(await chat('di', 'Open a ticket for "Coffee is cold" at priority 9')).toContain('could not');
});
