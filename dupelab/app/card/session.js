// The reviewer's queue and history, and the requests to the server. Nothing here touches the page.

const QUEUE_FULL = 32;
const QUEUE_LOW = 24;
const MAX_EVENTS_PER_REQUEST = 200;
const HISTORY_LENGTH = 10;
const MAX_CACHED_PAIRS = 50;
const RESEND_MS = 2000;
const ASK_AGAIN_MS = 5000;

const titleOf = (pair) => `${pair.a.id} · ${pair.b.id}`;
const labelIn = ({ verdict, note, wrong_copy }) => ({ verdict, note, wrong_copy });

class Session {
  constructor({ owner, scope }, onChange) {
    this.outbox = Outbox.of(owner);
    this.outbox.include(scope);
    this.undoStack = new UndoStack(owner, this.outbox);
    this.onChange = onChange;
    this.name = randomId();
    this.requests = 0;
    this.queue = []; // The first pair is shown, unless another is being loaded.
    this.cache = new Map(); // The pairs labelled lately, so that they reopen at once, and offline.
    this.loading = null; // The pair, or the further part of a pair's diff, that the server was asked for.
    this.savedHistory = [];
    this.sentAt = null;
    this.exhausted = false;
    this.whyEmpty = ""; // Set if the queue ran out only because other reviewers hold its pairs.
    this.askedAt = 0;
    this.error = null;
    this.notice = null;
  }

  get current() {
    return this.loading && !this.loading.diffOnly ? null : (this.queue[0] ?? null);
  }

  // The reviewer's latest labels, newest first, the unsent ones included.
  history() {
    let lines = this.savedHistory;
    for (const event of this.outbox.events()) {
      lines = lines.filter((line) => line.key !== event.key);
      if (event.verdict) lines.unshift({ ...event, unsaved: true });
    }
    return lines.slice(0, HISTORY_LENGTH);
  }

  // The label that a reopened pair has now, or null. A pair fresh from the queue is shown without one.
  labelOf(pair) {
    if (!pair?.reopened && !pair?.verdict) return null;
    const latest = [pair, ...this.savedHistory, ...this.outbox.events()].findLast(({ key }) => key === pair.key);
    return latest.verdict ? labelIn(latest) : null;
  }

  label(pair, label) {
    this.record(pair, label, pair.drawn);
    this.queue = this.queue.filter(({ key }) => key !== pair.key);
    this.loading = this.notice = null;
    this.changed();
  }

  // Change only the note of a labelled pair. The event says nothing of how the pair was drawn, so it cannot
  // settle a conflict.
  annotate(pair, note) {
    this.record(pair, { ...this.labelOf(pair), note }, "");
    this.changed();
  }

  record(pair, label, drawn) {
    const { key, remark } = pair;
    const before = this.labelOf(pair);
    const event = this.outbox.add({ key, drawn, title: titleOf(pair), ...label });
    this.undoStack.push({ key, event: event.id, verdict: label.verdict, before, drawn: pair.drawn, remark });
    this.cache.delete(key);
    this.cache.set(key, Object.assign(pair, label));
    if (this.cache.size > MAX_CACHED_PAIRS) this.cache.delete(this.cache.keys().next().value);
  }

  // Take back the latest action: send the label that it replaced again, or withdraw a first label.
  undo() {
    const lines = this.history();
    if (!lines.length) return;
    const { key, event, before, drawn = "", remark = "" } = this.undoStack.pop(lines);
    const label = before ?? { verdict: null, wrong_copy: false };
    const { title } = lines.find((line) => line.key === key);
    this.outbox.add({ key, title, undoes: event, drawn: before ? "" : drawn, ...label });
    Object.assign(this.cache.get(key) ?? {}, label);
    this.exhausted = false;
    this.open(key, { keep: { drawn, remark } });
  }

  // `keep` holds what only the queue knew of the pair, which the server cannot load again.
  open(key, { afresh = false, keep = {} } = {}) {
    const pair = !afresh && this.cache.get(key);
    if (pair) this.putFirst(pair);
    this.loading = pair ? null : { id: randomId(), key, keep };
    this.notice = null;
    this.changed();
  }

  // Go back to the queue, and leave the reopened pair's label as it is.
  close() {
    if (this.labelOf(this.current)) this.queue.shift();
    this.loading = null;
    this.changed();
  }

  loadDiff({ depth, change }) {
    const { key, a } = this.current;
    this.loading = { id: randomId(), key, depth, change, digest_a: a.digest, diffOnly: true };
    this.changed();
  }

  putFirst(pair) {
    const rest = this.queue.slice(this.labelOf(this.queue[0]) ? 1 : 0);
    this.queue = [Object.assign(pair, { reopened: true }), ...rest.filter(({ key }) => key !== pair.key)];
  }

  // A pair that another tab has labelled leaves this queue, unless the reviewer may be reading it here.
  noticeOtherTab({ key: storageKey, newValue }, isHidden) {
    if (!this.outbox.owns(storageKey)) return;
    this.mustAsk = true;
    const event = JSON.parse(newValue);
    if (!event) return;
    this.cache.delete(event.key);
    if (event.verdict) this.queue = this.queue.filter(({ key }, at) => key !== event.key || !(at || isHidden));
  }

  receive({ reply, opening, page_run }) {
    if (page_run !== this.pageRun) {
      // The whole page ran: there may be new pairs, or a new server that never saw the last request.
      Object.assign(this, { pageRun: page_run, exhausted: false, sentAt: null, mustAsk: true });
    }
    if (reply?.id.startsWith(this.name) && reply.id !== this.replyId) this.accept(reply);
    if (opening && opening.id !== this.opened) {
      this.opened = opening.id;
      this.open(opening.key, { afresh: true });
    }
    this.changed();
  }

  accept(reply) {
    this.replyId = reply.id;
    this.error = reply.error;
    // After a failure, the next attempt waits as long as it would for a lost request.
    this.sentAt = reply.error ? performance.now() : null;
    const held = new Set(this.heldKeys());
    this.outbox.acknowledge(reply.saved);
    this.savedHistory = reply.history ?? this.savedHistory;
    this.queue.push(...reply.pairs.filter(({ key }) => !held.has(key)));
    if (reply.exhausted !== null) Object.assign(this, { exhausted: reply.exhausted, whyEmpty: reply.why_empty });
    if (this.loading && reply.loaded?.id === this.loading.id) this.acceptLoaded(reply.loaded.pair);
  }

  // A pair that is in the queue keeps what the queue gave it: how it was drawn, its remark and its sides.
  acceptLoaded(pair) {
    const { key, diffOnly, keep } = this.loading;
    const queued = this.queue.find((other) => other.key === key);
    this.loading = null;
    if (!pair) this.notice = "That pair is no longer in the study.";
    else if (!diffOnly) this.putFirst(queued ? Object.assign(queued, labelIn(pair)) : { ...pair, ...keep });
    else if (queued) queued.diff = pair.diff;
  }

  heldKeys() {
    return [...this.queue, ...this.outbox.events()].map(({ key }) => key);
  }

  changed() {
    this.onChange();
    this.sync();
  }

  // Send a request if there is something to send or to ask for, and none is awaiting its reply.
  sync() {
    if (this.sentAt !== null && performance.now() - this.sentAt < RESEND_MS) return;
    const events = this.outbox.events().slice(0, MAX_EVENTS_PER_REQUEST);
    const want = this.queue.length < QUEUE_LOW ? QUEUE_FULL - this.queue.length : 0;
    const mayBeFree = this.whyEmpty && !this.queue.length && performance.now() - this.askedAt > ASK_AGAIN_MS;
    if (mayBeFree) this.mustAsk = true;
    if (!events.length && !this.loading && !this.mustAsk && !this.error && (!want || this.exhausted)) return;
    this.mustAsk = false;
    this.sentAt = this.askedAt = performance.now();
    this.send({
      id: `${this.name}-${++this.requests}`,
      events,
      want,
      held: this.heldKeys(),
      load: this.loading,
      opened: this.opened ?? null,
    });
  }
}
