import { geminiLiveSocket } from './gemini-live/socket.js';
import { realtimeSocket } from './openai-realtime/socket.js';
import { responsesSocket } from './openai-responses/socket.js';
import type { SocketProtocol } from './socket.js';

/** Every API that mockllm reads on a WebSocket. */
export const SOCKET_PROTOCOLS: readonly SocketProtocol[] = [responsesSocket, realtimeSocket, geminiLiveSocket];

/** The API of a socket, if its path shows one that mockllm reads. */
export const socketProtocolAt = (path: string): SocketProtocol | undefined =>
  SOCKET_PROTOCOLS.find(({ accepts }) => accepts(path));
