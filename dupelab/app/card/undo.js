// The reviewer's latest actions, each with the label that it replaced. They are kept in local storage, so
// undo works across reloads, tabs and queues.

const MAX_ACTIONS = 100;

class UndoStack {
  constructor(owner, outbox) {
    this.storageKey = `dupelab-undo:${owner}`;
    this.outbox = outbox;
    // `undone` holds the keys of pairs whose latest event is an undo.
    this.state = { actions: [], undone: [] };
  }

  push(action) {
    const { actions, undone } = this.read();
    this.write([...actions, action], undone.filter((key) => key !== action.key));
  }

  // Remove and return the action to undo, given the history's lines, newest first. A label that was given in
  // another browser has no action here, so all that is known of it is its line.
  pop(lines) {
    const { actions, undone } = this.read();
    const ledTo = (line) => (action) => action.key === line.key && action.verdict === line.verdict;
    const latest = actions.findLast((action) => lines.some((line) => ledTo(line)(action)));
    // An unsent undo moves its pair to the top of the history, but the next undo goes on to the action before it.
    const line = lines.find(({ key }) => key === latest?.key || !undone.includes(key)) ?? lines[0];
    const action = actions.findLast(ledTo(line)) ?? { key: line.key, event: line.id };
    this.write(actions.filter((other) => other !== action), [...undone, line.key]);
    return action;
  }

  read() {
    if (this.outbox.durable) {
      this.outbox.withStorage((storage) => (this.state = JSON.parse(storage.getItem(this.storageKey)) ?? this.state));
    }
    return this.state;
  }

  write(actions, undone) {
    this.state = { actions: actions.slice(-MAX_ACTIONS), undone: undone.slice(-MAX_ACTIONS) };
    this.outbox.withStorage((storage) => storage.setItem(this.storageKey, JSON.stringify(this.state)));
  }
}
