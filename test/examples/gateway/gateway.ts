async function runTool(tool, { id, args }) {
  try {
    return { id, output: await tool(args), failed: false };
  } catch (error) {
    return { id, output: `Error: ${error.message}`, failed: true };
  }
}

/**
 * A gateway's tool loop. It runs its own `tools`, hands calls of `clientTools` back to its caller, and gives up after
 * `maxFollowUps` rounds, `deadlineMs`, or `outputBudget` characters of tool output.
 */
export async function runGateway(provider, prompt, options) {
  const { tools, clientTools = [], maxFollowUps = 5, deadlineMs = 10_000, outputBudget = 1000, signal } = options;
  const deadline = AbortSignal.timeout(deadlineMs);
  const messages = [{ role: 'user', content: prompt }];
  const run = { text: '', ran: [], usage: { input: 0, output: 0 }, cost: null };
  let budget = outputBudget;

  for (let followUps = 0; ; followUps++) {
    const reply = await provider
      .complete(messages, [...Object.keys(tools), ...clientTools], AbortSignal.any([deadline, signal ?? deadline]))
      .catch((error) => ({ error }));
    if (signal?.aborted) return { ...run, outcome: 'aborted' };
    if (deadline.aborted) return { ...run, outcome: 'deadline' };
    if (reply.error)
      return { ...run, outcome: 'provider error', status: reply.error.status, requestId: reply.error.requestID };

    run.text = reply.text;
    run.usage = { input: run.usage.input + reply.usage.input, output: run.usage.output + reply.usage.output };
    if (reply.usage.cost !== undefined) run.cost += reply.usage.cost;
    if (reply.calls.length === 0) return { ...run, outcome: 'completed' };

    const own = reply.calls.filter(({ name }) => name in tools);
    const pending = reply.calls.filter(({ name }) => !(name in tools)).map(({ name }) => name);
    if (own.length === 0) return { ...run, outcome: 'client tools', pending };
    if (followUps === maxFollowUps) return { ...run, outcome: 'follow-up limit' };

    const results = await Promise.all(own.map((call) => runTool(tools[call.name], call)));
    run.ran.push(...own.map(({ name }) => name));
    if (pending.length > 0) return { ...run, outcome: 'mixed tools', pending };
    budget -= results.reduce((size, { output }) => size + output.length, 0);
    if (budget < 0) return { ...run, outcome: 'output budget' };
    messages.push(reply.message, ...provider.results(results));
  }
}
