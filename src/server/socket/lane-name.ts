import type { SocketMessage } from '../../wire/messages.js';

/** A message with the name of the lane that it is sent on, in place of the one that it was recorded on. */
export function withLaneName(message: SocketMessage, key: string, lane: string): SocketMessage {
  const text = message.data.toString();
  const member = `"${key}":${JSON.stringify(lane)}`;
  const recorded = new RegExp(`,\\s?"${key}":\\s?"[^"]*"|"${key}":\\s?"[^"]*",\\s?`);
  if (lane ? text.includes(member) : !recorded.test(text)) return message;
  const bare = text.replace(recorded, '');
  return { ...message, data: Buffer.from(lane ? bare.replace('{', () => `{${member},`) : bare) };
}
