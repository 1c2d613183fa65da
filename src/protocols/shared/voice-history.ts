import { isObject, type JsonObject } from '../../base/json.js';
import type { Block } from '../dialect.js';
import type { History, Sent } from '../socket.js';

/** What stands among the user's words for something spoken. The audio itself is compared by its digest. */
export const SPOKEN = '[audio]';

/** What stands there instead where the client ends the user's turn without having sent any audio. */
const UNSPOKEN = '[no audio]';

/** A voice session as the client's messages have made it. */
export interface VoiceState {
  settings: JsonObject;
  /** The conversation, in the API's own form. */
  items: JsonObject[];
  /** Settings for the next reply alone. */
  once: JsonObject;
  /** The types of the messages since the latest reply that are neither settings nor items, such as a cancellation. */
  events: string[];
  /** The words that stand for the user's turn, should a message end it now. */
  speech: string;
}

/** How one API keeps a session. */
export interface VoiceRules {
  /** The key of the conversation in a request's body. */
  itemsKey: string;
  apply(state: VoiceState, message: JsonObject): void;
  userItem(text: string): JsonObject;
  modelItems(blocks: Block[]): JsonObject[];
  /** The messages that give a new connection some settings and items. */
  resume(settings: JsonObject, items: JsonObject[]): JsonObject[];
  detectsSpeech(settings: JsonObject): boolean;
}

/** Settings with some changes, at any depth. */
export function merged(settings: JsonObject, changes: JsonObject): JsonObject {
  const entries = Object.entries(changes).map(([key, value]) => {
    const former = settings[key];
    return [key, isObject(former) && isObject(value) ? merged(former, value) : value];
  });
  return { ...settings, ...Object.fromEntries(entries) };
}

/** The history of a session in which the server keeps the conversation. */
export function voiceHistory(rules: VoiceRules, settings: JsonObject = {}): History {
  let past = { settings, items: [] as JsonObject[] };
  /** The transcripts of what the user said, by the index of the item that stands for it. */
  const transcripts = new Map<number, string>();
  const spokenItem = JSON.stringify(rules.userItem(SPOKEN));
  let lastSpoken = -1;

  function stateAfter({ messages, audio }: Sent): VoiceState {
    const speech = audio ? SPOKEN : UNSPOKEN;
    const state = { settings: past.settings, items: past.items.slice(), once: {}, events: [], speech };
    for (const message of messages) rules.apply(state, message);
    // A microphone that is open during a typed prompt or a tool round adds no turn of its own. Nor does audio that
    // the client has not committed, where the server does not detect speech.
    if (audio && state.items.length === past.items.length && rules.detectsSpeech(state.settings))
      state.items.push(rules.userItem(SPOKEN));
    return state;
  }

  return {
    request(sent) {
      const { settings, once, items, events } = stateAfter(sent);
      return {
        ...merged(settings, once),
        [rules.itemsKey]: items,
        input_audio: sent.audio,
        client_events: events.length > 0 ? events : undefined,
      };
    },
    add(sent, { blocks }, { isAside }) {
      if (!isAside) {
        const { settings, items } = stateAfter(sent);
        for (let at = past.items.length; at < items.length; at++)
          if (JSON.stringify(items[at]) === spokenItem) lastSpoken = at;
        past = { settings, items: items.concat(rules.modelItems(blocks)) };
      }
      const heard = blocks.map((block) => block.heard ?? '').join('');
      const at = isAside && sent.audio ? past.items.length : lastSpoken;
      if (heard) transcripts.set(at, (transcripts.get(at) ?? '') + heard);
    },
    resume() {
      if (past.items.length === 0) return [];
      const items = past.items.map((item, at) =>
        JSON.stringify(item) === spokenItem ? rules.userItem(transcripts.get(at) ?? SPOKEN) : item,
      );
      return rules.resume(past.settings, items);
    },
    detectsSpeech: (sent) => rules.detectsSpeech(stateAfter(sent).settings),
  };
}
