// Submissions stay in localStorage until the server acknowledges them, so they persist across a lost
// connection, an expired session and a closed tab.

const TIMEOUT_MS = 15000;
const MAX_RETRY_DELAY_MS = 10000;

export class RequestError extends Error {
  // kind: "offline" and "signed-out" are retried automatically; "rejected" requires user action.
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

export async function requestJson(url, body) {
  // Read each time, since signing in again in another tab changes the token.
  const token = document.cookie.match(/(?:^|; )[\w-]*csrftoken=([^;]+)/)?.[1] ?? "";
  const options = { headers: { "Content-Type": "application/json", "X-CSRFToken": token } };
  if (body) Object.assign(options, { method: "POST", body: JSON.stringify(body), keepalive: true });
  let response, payload;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
    payload = await response.json();
  } catch {
    // No response, or a non-JSON response from a proxy.
  }
  if (response?.ok && payload) return payload;
  if (response?.status === 401) throw new RequestError("signed-out");
  if (!payload || response.status >= 500 || response.status === 429) throw new RequestError("offline");
  throw new RequestError("rejected", payload.error.message);
}

// One storage key for each entry, so that two tabs never overwrite each other's work.
export class KeyedStorage {
  constructor(prefix) {
    this.prefix = prefix;
    this.memoryOnly = new Map(); // entries that localStorage rejected; lost if the tab closes
  }

  get(id) {
    return this.memoryOnly.get(id) ?? JSON.parse(localStorage.getItem(this.prefix + id));
  }

  put(id, entry) {
    try {
      localStorage.setItem(this.prefix + id, JSON.stringify(entry));
      this.memoryOnly.delete(id);
    } catch {
      this.memoryOnly.set(id, entry);
    }
  }

  remove(id) {
    this.memoryOnly.delete(id);
    localStorage.removeItem(this.prefix + id);
  }

  getAll() {
    const stored = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
    const ids = new Set([...stored.map((key) => Number(key.slice(this.prefix.length))), ...this.memoryOnly.keys()]);
    return [...ids].sort((a, b) => a - b).map((id) => this.get(id));
  }
}

export class Outbox {
  constructor(owner, onChange) {
    this.storage = new KeyedStorage(`evalsite:${owner}:outbox:`);
    Object.assign(this, { onChange, lastError: null, isSending: false, retryDelayMs: 0 });
    for (const name of ["online", "focus"]) addEventListener(name, () => this.flush());
    addEventListener("storage", onChange);
    addEventListener("beforeunload", (event) => {
      if (this.storage.memoryOnly.size || (this.lastError && this.getPending().length)) event.preventDefault();
    });
  }

  getPending() {
    return this.storage.getAll().filter((entry) => !entry.refusal);
  }

  getRejected() {
    return this.storage.getAll().filter((entry) => entry.refusal);
  }

  add(entry) {
    this.storage.put(entry.id, entry);
    this.flush();
  }

  retry(id) {
    this.add({ ...this.storage.get(id), refusal: null });
  }

  discard(id) {
    this.storage.remove(id);
    this.onChange();
  }

  async flush() {
    this.onChange();
    if (this.isSending) return;
    this.isSending = true;
    clearTimeout(this.timer);
    try {
      for (let entry; (entry = this.getPending()[0]); this.onChange()) await this.send(entry);
      this.lastError = null;
    } catch (error) {
      this.lastError = error.kind ?? "offline";
      this.retryDelayMs = Math.min(this.retryDelayMs * 2 || 500, MAX_RETRY_DELAY_MS);
      this.timer = setTimeout(() => this.flush(), this.retryDelayMs);
    }
    this.isSending = false;
    this.onChange();
  }

  async send(entry) {
    let refusal;
    try {
      await requestJson(entry.url, entry.body);
    } catch (error) {
      if (error.kind !== "rejected") throw error;
      refusal = error.message;
    }
    Object.assign(this, { lastError: null, retryDelayMs: 0 });
    // The rater may have submitted a newer revision while this request was pending.
    if (this.storage.get(entry.id)?.body.revision !== entry.body.revision) return;
    if (refusal) this.storage.put(entry.id, { ...entry, refusal });
    else this.storage.remove(entry.id);
  }
}
