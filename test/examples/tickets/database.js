import { randomBytes } from 'node:crypto';
import loadSqlite from '@sqlite.org/sqlite-wasm';

const nanoid = () => randomBytes(16).toString('base64url').slice(0, 21);

const db = new (await loadSqlite()).oo1.DB();
db.exec(`
  CREATE TABLE tickets (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    share_code TEXT,
    customer TEXT,
    title TEXT,
    priority INTEGER CHECK (priority BETWEEN 1 AND 5),
    status TEXT DEFAULT 'open',
    created_at TEXT
  );
  CREATE TABLE messages (customer TEXT, role TEXT, content TEXT);
`);

export const createTicket = (customer, { title, priority }) =>
  db.selectObject(
    'INSERT INTO tickets (share_code, customer, title, priority, created_at) VALUES (?, ?, ?, ?, ?) RETURNING *',
    [nanoid(), customer, title, priority, new Date().toISOString()],
  );

export const urgentTickets = (customer) =>
  db.selectObjects(
    'SELECT id, title, priority, status, created_at FROM tickets WHERE customer = ? ORDER BY priority DESC LIMIT 2',
    [customer],
  );

export const closeTicket = (customer, { id }) =>
  db.selectObject("UPDATE tickets SET status = 'closed' WHERE id = ? AND customer = ? RETURNING *", [id, customer]);

export const saveMessage = (customer, role, content) =>
  db.exec('INSERT INTO messages VALUES (?, ?, ?)', { bind: [customer, role, String(content)] });

export const messagesOf = (customer) =>
  db.selectObjects('SELECT role, content FROM messages WHERE customer = ? ORDER BY rowid', [customer]);
