// The labels of one reviewer and study that the server has not yet acknowledged, from every queue. Each
// event has its own entry in local storage, so tabs never overwrite each other and any open card sends all.

const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

class Outbox {
  // Cards share the outbox, so that a change of queue loses nothing even where storage is switched off.
  static of(owner) {
    return ((globalThis.dupelabOutboxes ??= {})[owner] ??= new Outbox(owner));
  }

  constructor(owner) {
    this.prefixes = [`dupelab:${owner}:`];
    this.inMemory = new Map();
    this.durable = true;
  }

  // Version 0.2 stored unsent labels under the queue's scope.
  include(scope) {
    this.prefixes = [...new Set([...this.prefixes, `dupelab:${scope}:`])];
  }

  add(fields) {
    // Events are sent in order of time, so the time must rise even if the clock does not.
    const time = Math.max(Date.now() / 1000, (this.events().at(-1)?.time ?? 0) + 0.001);
    const event = { ...fields, id: randomId(), time };
    this.inMemory.set(event.id, event);
    this.withStorage((storage) => storage.setItem(this.prefixes[0] + event.id, JSON.stringify(event)));
    return event;
  }

  acknowledge(ids) {
    for (const id of ids) {
      this.inMemory.delete(id);
      this.withStorage((storage) => this.prefixes.forEach((prefix) => storage.removeItem(prefix + id)));
    }
  }

  events() {
    const events = new Map(this.inMemory);
    this.withStorage((storage) => {
      for (const name of Object.keys(storage)) {
        const event = this.owns(name) && JSON.parse(storage.getItem(name));
        if (event) events.set(event.id, event);
      }
    });
    return [...events.values()].sort((first, second) => first.time - second.time);
  }

  owns(storageKey) {
    return this.prefixes.some((prefix) => storageKey?.startsWith(prefix));
  }

  withStorage(use) {
    try {
      use(localStorage);
    } catch {
      this.durable = false; // Storage is full or switched off. The card warns of this while labels wait.
    }
  }
}
