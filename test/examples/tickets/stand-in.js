// The provider that this example's cassettes were recorded from. It is no real model.
// To record them again, start this file with node, and run the tests with the variables that it prints.
import { startMock } from 'mockllm';

function call({ prompt, transcript }) {
  const [, title, priority] = /"(.*)" at priority (\d+)/.exec(prompt) ?? [];
  if (title) return { tool: 'create_ticket', args: { title, priority: Number(priority) } };
  if (prompt.includes('urgent')) return { tool: 'urgent_tickets', args: {} };
  return { tool: 'close_ticket', args: { id: Number(/#(\d+)/.exec(transcript)[1]) } };
}

function answer({ results }) {
  const result = JSON.parse(results[0]);
  if (result.error) return 'I could not open that: a priority is from 1 to 5.';
  if (Array.isArray(result)) return result.map(({ id, title }) => `Ticket #${id}: ${title}`).join('\n');
  if (result.status === 'closed') return `I closed ticket #${result.id}.`;
  return `I opened ticket #${result.id}. Share it with the code ${result.share_code}.`;
}

const provider = await startMock();
provider.rule({ label: 'model', steps: [call, answer] });
console.log(`MOCKLLM_MODE=record MOCKLLM_UPSTREAM=${provider.url} OPENAI_API_KEY=test`);
