// The card on the page: keys, buttons, the note, the history and the state of saving.

const CHOICES = [
  { key: "1", verdict: "duplicate", name: "Duplicate", hint: "the same item" },
  { key: "2", verdict: "version", name: "Version", hint: "same item, revised" },
  { key: "3", verdict: "excerpt", name: "Excerpt", hint: "one holds the other" },
  { key: "4", verdict: "template", name: "Template", hint: "same form, other facts" },
  { key: "5", verdict: "distinct", name: "Distinct", hint: "different items" },
  { key: "6", verdict: "unsure", name: "Unsure", hint: "cannot tell" },
  { key: "7", verdict: "duplicate", name: "Wrong copy kept", hint: "keep both next time", wrong_copy: true },
];
const LATE_SECONDS = 1.5;
const TICK_MS = 500;

const choiceOf = (label) =>
  CHOICES.find(({ verdict, wrong_copy }) => verdict === label.verdict && !wrong_copy === !label.wrong_copy);
const badge = (label) => el("span", `badge ${label.verdict}`, choiceOf(label)?.name ?? label.verdict);

// The letter or digit typed. On a layout without them, it is the one that a US keyboard has in that position.
function keyOf(event) {
  if (/^[a-z0-9]$/i.test(event.key)) return event.key.toLowerCase();
  return /^(?:Key|Digit)(.)$/.exec(event.code)?.[1].toLowerCase() ?? event.key;
}

function isTyping(event) {
  const [target] = event.composedPath();
  const fields = "textarea, select, input:not([type=radio], [type=checkbox]), [role=listbox], [role=grid]";
  return event.isComposing || target.isContentEditable || target.matches?.(fields);
}

class LabelCard {
  constructor(data) {
    this.session = new Session(data, () => this.paint());
    this.view = null;
    this.drafts = new Map();
    this.build();
    this.listen();
    // Otherwise the field in which the reviewer just chose a name or a queue would receive the keys.
    document.activeElement?.blur();
  }

  build() {
    this.stage = el("div", "stage");
    this.banner = el("div");
    this.choices = CHOICES.map((choice) => {
      const name = el("span", "choice-name", el("kbd", "", choice.key), choice.name);
      // The second click of a double click would land on a pair that nobody has read.
      const press = (event) => event.detail < 2 && this.label(choice);
      return button(`choice ${choice.verdict}`, press, name, el("small", "", choice.hint));
    });
    this.note = Object.assign(el("input", "note"), { maxLength: 2000, dir: "auto", ariaLabel: "Note" });
    this.note.placeholder = "Add a note on this pair (N)";
    this.note.oninput = () => {
      this.drafts.set(this.view.pair.key, this.note.value);
      this.paintSaving();
    };
    this.note.onblur = () => this.saveNote();
    this.note.onkeydown = (event) => {
      event.stopPropagation(); // Streamlit has one-letter shortcuts, and cannot see that this is a field.
      if (!event.isComposing && (event.key === "Enter" || event.key === "Escape")) this.note.blur();
    };
    this.undo = button("tool undo", this.afterNote(() => this.session.undo()), el("kbd", "", "Z"), "Undo");
    this.last = el("div", "last");
    this.saving = Object.assign(el("div", "saving"), { role: "status" });
    this.lines = el("div", "lines");
    const controls = el("div", "controls", this.note, this.undo, this.last, this.saving);
    const main = el("div", "main", this.stage, el("div", "choices", ...this.choices), controls);
    const history = el("div", "history", el("div", "name", "Recent labels · click one to change it"), this.lines);
    this.node = el("div", "card labelling", el("div", "layout", main, history));
  }

  listen() {
    const listening = new AbortController();
    const { signal } = listening;
    document.addEventListener("keydown", (event) => this.press(event), { signal });
    addEventListener("storage", (change) => this.session.noticeOtherTab(change, document.hidden), { signal });
    addEventListener("pagehide", () => this.saveNote(), { signal });
    this.connection = new Connection(signal);
    addEventListener("beforeunload", (event) => this.warnOfLoss(event), { signal });
    // Streamlit may run a component's clean-up while it is still mounted, so the card checks by itself
    // whether it has left the page.
    const timer = setInterval(() => {
      if (this.node.isConnected) return this.tick();
      clearInterval(timer);
      listening.abort();
    }, TICK_MS);
  }

  tick() {
    this.connection.probe();
    this.fitWindow();
    this.session.changed();
  }

  // The texts take the height that the page leaves, so that the buttons stay in view.
  fitWindow() {
    let top = 0;
    for (let node = this.node; node; node = node.offsetParent) top += node.offsetTop;
    this.node.style.setProperty("--top", `${top}px`);
  }

  update(data, send) {
    if (!this.session.send) this.fitWindow();
    this.session.send = send;
    this.session.receive(data);
  }

  warnOfLoss(event) {
    const { outbox } = this.session;
    if (!outbox.durable && outbox.events().length) event.preventDefault();
  }

  press(event) {
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || isTyping(event)) return;
    if (!this.node.offsetParent || event.target.closest?.("[role=dialog]")) return;
    const key = keyOf(event);
    const choice = CHOICES.find((candidate) => candidate.key === key);
    const actions = {
      z: () => this.session.undo(),
      n: () => this.note.focus(),
      j: () => this.view?.jump(1),
      k: () => this.view?.jump(-1),
      f: () => this.view?.unfoldAll(),
      Escape: () => this.session.close(),
    };
    if (!choice && !Object.hasOwn(actions, key)) return;
    event.preventDefault();
    if (choice) this.label(choice);
    else actions[key]();
  }

  // The label goes to the pair on the screen, even if the queue has changed since that was drawn.
  label({ verdict, wrong_copy = false }) {
    const pair = this.view?.pair;
    if (!pair || (wrong_copy && !pair.kept)) return;
    const note = this.noteOf(pair).trim().toWellFormed();
    this.drafts.delete(pair.key);
    this.note.blur();
    this.session.label(pair, { verdict, wrong_copy, note });
  }

  noteOf(pair) {
    return this.drafts.get(pair.key) ?? (this.session.labelOf(pair) ?? pair).note;
  }

  // A note on a labelled pair is saved when its field is left. Any other note waits for the pair's label.
  saveNote() {
    const pair = this.view?.pair;
    const label = this.session.labelOf(pair);
    if (!label || !this.drafts.has(pair.key)) return;
    const note = this.noteOf(pair).trim().toWellFormed();
    this.drafts.delete(pair.key);
    if (note !== label.note) this.session.annotate(pair, note);
  }

  // The card's buttons take no focus, so one that leaves the pair must end the note itself.
  afterNote(action) {
    return () => {
      this.note.blur();
      action();
    };
  }

  paint() {
    this.paintPair();
    this.paintLabel();
    this.paintHistory();
    this.paintSaving();
  }

  paintPair() {
    const { current: pair, exhausted, whyEmpty, loading } = this.session;
    let message = this.connection.lost ? "More pairs will come when the server answers." : "Loading the next pair…";
    if (exhausted && !loading) message = whyEmpty || "Nothing is left to label here.";
    const state = pair?.diff ?? message + Boolean(loading);
    if (state === this.painted) return;
    this.painted = state;
    const earlierView = this.view;
    this.view = pair && new PairView(pair, { hasKeys: true, loadDiff: (part) => this.session.loadDiff(part) });
    const empty = () => el("div", "empty", message, loading && this.closeButton("Back to the queue"));
    this.stage.replaceChildren(this.banner, this.view?.node ?? empty());
    this.paintLabel();
    this.view?.scrollToStart(earlierView);
  }

  closeButton(text) {
    return button("tool", this.afterNote(() => this.session.close()), el("kbd", "", "Esc"), text);
  }

  // Show the label that the pair has now: in the banner, in the note and on the buttons.
  paintLabel() {
    const pair = this.view?.pair;
    const label = this.session.labelOf(pair);
    const state = JSON.stringify([pair?.key, pair?.kept, label]);
    if (state === this.paintedLabel) return;
    this.paintedLabel = state;
    const parts = label && ["You labelled this", badge(label), "A new label replaces it.", this.closeButton("Leave it")];
    this.banner.replaceChildren(...(label ? [el("div", "earlier", ...parts)] : []));
    const note = pair ? this.noteOf(pair) : "";
    if (note !== this.note.value.trim()) this.note.value = note;
    this.note.disabled = !pair;
    if (pair) this.auditing = Boolean(pair.kept);
    CHOICES.forEach((choice, index) => {
      const node = this.choices[index];
      node.disabled = !pair;
      node.ariaPressed = String(Boolean(label) && choiceOf(label) === choice);
      node.hidden = Boolean(choice.wrong_copy) && !this.auditing;
    });
  }

  paintHistory() {
    const lines = this.session.history();
    const open = this.view?.pair.key;
    const state = JSON.stringify([lines, open]);
    if (state === this.paintedHistory) return;
    this.paintedHistory = state;
    const line = (label) => {
      const classes = `line${label.unsaved ? " unsaved" : ""}${label.key === open ? " open" : ""}`;
      const parts = [badge(label), el("bdi", "title", label.title), label.note && el("bdi", "noted", label.note)];
      const node = button(classes, this.afterNote(() => this.session.open(label.key)), ...parts);
      return titled(node, `${label.title}\n${label.note}`.trim());
    };
    this.lines.replaceChildren(...lines.map(line));
    this.undo.disabled = !lines.length;
    const pair = lines[0]?.key !== open && this.session.cache.get(lines[0]?.key);
    this.last.replaceChildren(...(pair ? [el("span", "name", "Last"), badge(lines[0]), ...scoreList(pair)] : []));
  }

  paintSaving() {
    const [state, text] = this.savingStatus();
    this.saving.dataset.state = state;
    if (this.saving.textContent !== text) this.saving.textContent = text;
  }

  savingStatus() {
    const { outbox, error, notice } = this.session;
    const { lost, tokenRefused } = this.connection;
    const events = outbox.events();
    let problem = lost ? "The server cannot be reached." : error;
    if (lost && tokenRefused) problem = "The app has restarted. Open the new link that dupelab printed.";
    if (events.length && (problem || Date.now() / 1000 - events[0].time > LATE_SECONDS)) {
      const advice = outbox.durable ? "Unsent labels are kept in this browser." : "Keep this tab open.";
      return ["late", `⚠ ${counted(events.length, "label")} not saved yet. ${problem ?? ""} ${advice}`];
    }
    if (events.length) return ["sending", `Saving ${events.length}…`];
    if (problem || notice) return ["problem", `⚠ ${problem ?? notice}`];
    const pair = this.view?.pair;
    const draft = this.drafts.get(pair?.key);
    if (draft !== undefined && this.session.labelOf(pair)) return ["draft", "Enter saves the note"];
    return draft ? ["draft", "A label saves the note"] : ["saved", "✓ All saved"];
  }
}

class ReadingCard {
  node = el("div", "card reading");

  update({ pair, height }, send) {
    this.node.style.setProperty("--height", `${height}px`);
    const state = JSON.stringify(pair);
    if (state === this.painted) return;
    this.painted = state;
    const earlierView = this.view;
    this.view = new PairView(pair, { hasKeys: false, loadDiff: (part) => send({ load: part }) });
    this.node.replaceChildren(el("div", "stage", this.view.node));
    this.view.scrollToStart(earlierView);
  }
}

const cards = new WeakMap();

// Streamlit calls this again whenever the data changes.
export default function render({ data, parentElement, setStateValue }) {
  let card = cards.get(parentElement);
  if (card?.scope !== data.scope) {
    card?.node.remove();
    card = Object.assign(data.pair ? new ReadingCard() : new LabelCard(data), { scope: data.scope });
    cards.set(parentElement, card);
    parentElement.append(card.node);
  }
  card.update(data, (request) => setStateValue("request", request));
}
