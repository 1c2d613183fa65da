import OpenAI from 'openai';
import { closeTicket, createTicket, messagesOf, saveMessage, urgentTickets } from './database.js';

const TOOLS = {
  create_ticket: { run: createTicket, properties: { title: { type: 'string' }, priority: { type: 'integer' } } },
  urgent_tickets: { run: urgentTickets, properties: {} },
  close_ticket: { run: closeTicket, properties: { id: { type: 'integer' } } },
};

const tools = Object.entries(TOOLS).map(([name, { properties }]) => ({
  type: 'function',
  function: { name, parameters: { type: 'object', properties } },
}));

function runTool(customer, call) {
  try {
    return TOOLS[call.name].run(customer, JSON.parse(call.arguments));
  } catch (error) {
    return { error: error.message };
  }
}

/** The app under test: takes a customer's next message, and runs the model's tool calls until it answers. */
export async function chat(customer, text) {
  saveMessage(customer, 'user', text);
  const system = { role: 'system', content: `You run a help desk. It is ${new Date().toISOString()}.` };
  const messages = [system, ...messagesOf(customer)];
  for (;;) {
    const { message } = (await new OpenAI().chat.completions.create({ model: 'gpt-test', messages, tools })).choices[0];
    if (!message.tool_calls) {
      saveMessage(customer, 'assistant', message.content);
      return message.content;
    }
    messages.push(message);
    for (const { id, function: call } of message.tool_calls)
      messages.push({ role: 'tool', tool_call_id: id, content: JSON.stringify(runTool(customer, call)) });
  }
}
