// Draws one pair. Every string reaches the page as a text node, through `append`, so none can be markup.

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

function button(className, onClick, ...children) {
  const node = el("button", className, ...children);
  node.type = "button";
  // The button takes no focus, so a later Space or Enter cannot press it again.
  node.onmousedown = (event) => event.preventDefault();
  node.onclick = onClick;
  return node;
}

const titled = (node, title) => Object.assign(node, { title });
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const characters = (text = "") => text.length - (text.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0);
const hasImage = (pair) => pair.a.has_image || pair.b.has_image;
const scoreList = (pair) => pair.scores.map(([name, value]) => el("span", "score", name, el("b", "", value)));

// Blank lines are drawn at reduced height, so that more of the text fits.
function spaced(text) {
  const parts = text.split(/(?<=\n)((?:\r?\n)+)/);
  const fragment = new DocumentFragment();
  parts.forEach((part, place) => fragment.append(place % 2 ? el("span", "blank", part) : part));
  return fragment;
}

const SIDES = ["a", "b"];
const MAX_NUMBER_CHIPS = 6;
// The columns are levelled again once one is ahead by about this many characters.
const MAX_DRIFT = 120;
const LINE_LENGTH = 40;
const FIRST_LINE = /^[^\n]*(?:\r?\n)+/;
const ALL_LINES = /^[^]*\n/;

class PairView {
  // `loadDiff({ depth, change })` asks for the page of the diff that holds this difference. A greater depth
  // gives longer pages.
  constructor(pair, { hasKeys, loadDiff }) {
    Object.assign(this, { pair, diff: pair.diff, hasKeys, loadDiff, scrolled: 0 });
    // Differences are numbered through all pages. A fold has the number of the difference that follows it.
    this.changes = new Map();
    this.folds = new Map();
    this.unfolded = new Set();
    this.position = -1;
    this.texts = el("div", "texts");
    this.texts.tabIndex = 0;
    this.texts.onscroll = () => (this.scrolled = this.texts.scrollTop);
    if (hasImage(pair)) this.addImages();
    this.addSegments();
    this.node = el(
      "div",
      "pair",
      pair.remark && el("div", "remark", el("bdi", "", pair.remark)),
      el("div", "heads", this.head("a", "b"), this.head("b", "a")),
      this.texts,
      this.summary(),
    );
    this.node.dataset.key = pair.key;
  }

  head(side, otherSide) {
    const { id, source, length, fields } = this.pair[side];
    const others = new Map(this.pair[otherSide].fields);
    const fate = this.pair.kept && (this.pair.kept === side ? "kept" : "removed");
    const field = ([name, value]) => {
      const shown = el(others.get(name) === value ? "bdi" : "mark", "", value);
      return titled(el("span", "field", el("bdi", "name", name), shown), value);
    };
    return el(
      "div",
      `head ${side}`,
      el(
        "div",
        "identity",
        el("span", "letter", side.toUpperCase()),
        titled(el("bdi", "id", id), id),
        fate && el("span", `fate ${fate}`, fate === "kept" ? "✓ Kept" : "✕ Removed"),
      ),
      el(
        "div",
        "fields",
        source && titled(el("bdi", "source", source), source),
        el("span", "name", counted(length, "character")),
        ...fields.map(field),
      ),
      this.overview(side),
    );
  }

  // A strip that stands for the whole text, coloured where the text differs.
  overview(side) {
    const colours = { change: "var(--hue)", rest: "var(--quiet)" };
    const total = this.pair[side].length || 1;
    let done = 0;
    const stops = this.diff.segments.map((segment) => {
      const start = done;
      done += (100 * (characters(segment[side]) + (segment[`omitted_${side}`] ?? 0))) / total;
      return `${colours[segment.kind] ?? "transparent"} ${start}% ${done}%`;
    });
    const strip = titled(el("div", "overview"), "Where in this text the differences lie");
    strip.style.backgroundImage = `linear-gradient(to right, ${stops.join()})`;
    return strip;
  }

  addImages() {
    const cells = this.newRow();
    for (const side of SIDES) {
      const { image, has_image } = this.pair[side];
      if (image) cells[side].append(Object.assign(el("img"), { src: image, alt: `Image ${side}` }));
      else cells[side].append(el("span", "name", has_image ? "This image cannot be shown." : "No image"));
    }
  }

  // The number of the next difference to be drawn.
  get nextChange() {
    return this.diff.first_change + this.changes.size;
  }

  newRow() {
    const cells = { a: el("div", "cell a"), b: el("div", "cell b") };
    this.texts.append(el("div", "row", cells.a, cells.b));
    return cells;
  }

  // Rows break where shared text starts a line on both sides, which keeps the two columns level.
  addSegments() {
    let cells = null;
    for (const raw of this.diff.segments) {
      const segment = { a: "", b: "", numbers: [], ...raw };
      if (segment.kind === "fold" || segment.kind === "rest") {
        if (segment.kind === "fold") this.addFold(segment);
        else this.addRest();
        cells = null;
        continue;
      }
      cells ??= this.newRow();
      if (segment.kind === "change") {
        const extent = ({ textContent }) => textContent.length + LINE_LENGTH * textContent.split("\n").length;
        if (Math.abs(extent(cells.a) - extent(cells.b)) > MAX_DRIFT) cells = this.newRow();
        this.addChange(segment, cells);
        continue;
      }
      for (const lineEnd of [FIRST_LINE, ALL_LINES]) {
        const ends = { a: lineEnd.exec(segment.a)?.[0].length, b: lineEnd.exec(segment.b)?.[0].length };
        if (!ends.a || !ends.b) break;
        for (const side of SIDES) {
          cells[side].append(spaced(segment[side].slice(0, ends[side])));
          segment[side] = segment[side].slice(ends[side]);
        }
        cells = this.newRow();
      }
      for (const side of SIDES) cells[side].append(spaced(segment[side]), this.omission(segment, side));
    }
  }

  addChange(segment, cells) {
    const text = segment.a + segment.b;
    const isIndent = !text.trim();
    // A changed number or symbol is small and easily missed, so it is drawn more strongly.
    const isSmall = segment.numbers.length > 0 || (text.length < 12 && !/\p{L}/u.test(text));
    const style = isIndent ? "indent" : isSmall ? "strong" : "";
    const change = { marks: [], numbers: segment.numbers };
    this.changes.set(this.nextChange, change);
    for (const side of SIDES) {
      const marked = isIndent ? segment[side] : segment[side].trimEnd();
      const mark = el("mark", marked ? style : "gap", spaced(marked));
      change.marks.push(isIndent ? titled(mark, "The indentation differs") : mark);
      cells[side].append(mark, spaced(segment[side].slice(marked.length)), this.omission(segment, side));
    }
  }

  addFold(segment) {
    const number = this.nextChange;
    const length = characters(segment.a) + (segment.omitted_a ?? 0);
    const cell = (side) => el("div", `cell ${side}`, spaced(segment[side]), this.omission(segment, side));
    const row = el("div", "row", ...SIDES.map(cell));
    const unfold = () => {
      this.unfolded.add(number);
      bar.replaceWith(row);
    };
    const bar = button("fold", unfold, `↕ ${counted(length, "character")} the same`);
    this.folds.set(number, unfold);
    this.texts.append(bar);
  }

  // A bar that stands for the pages before or after this one.
  addRest() {
    const { first_change, changes, depth, deepest } = this.diff;
    const [target, text] = this.changes.size
      ? [this.nextChange, `The texts go on, with ${counted(changes - this.nextChange, "more difference")}`]
      : [first_change - 1, `The texts start earlier, with ${counted(first_change, "more difference")}`];
    this.texts.append(button("fold", () => this.goTo(target, deepest ? depth : depth + 1), `${text} · show more`));
  }

  // A button that stands for the end of a stretch that was cut short.
  omission(segment, side) {
    const omitted = segment[`omitted_${side}`];
    if (!omitted) return "";
    const { first_change, depth, deepest } = this.diff;
    const change = Math.max(this.nextChange - 1, first_change);
    const load = () => {
      this.anchor = { change, offset: this.topOf(change) - this.texts.scrollTop };
      this.loadDiff({ depth: depth + 1, change });
    };
    const node = button("omitted", load, `… ${counted(omitted, "more character")}`, deepest ? "" : " · show more");
    return Object.assign(node, { disabled: deepest });
  }

  summary() {
    const numbers = new Map();
    for (const [position, change] of this.changes) {
      for (const [old, now] of change.numbers) {
        if (!numbers.has(`${old}→${now}`)) numbers.set(`${old}→${now}`, { old, now, position });
      }
    }
    const chip = ({ old, now, position }) =>
      button("chip", () => this.goTo(position), el("bdi", "a", old), " → ", el("bdi", "b", now));
    const tool = (text, key, action) => button("tool", action, this.hasKeys && el("kbd", "", key), text);
    const { changes, identical } = this.diff;
    const where = this.changes.size < changes ? " in this part" : "";
    const sameness = identical ? "Identical texts" : "Only spacing differs";
    this.counter = el("span", "counter", changes ? counted(changes, "difference") : sameness);
    return el(
      "div",
      "summary",
      this.counter,
      el(
        "span",
        "numbers",
        numbers.size > 0 && el("span", "name", `${counted(numbers.size, "number")} changed${where}`),
        ...[...numbers.values()].slice(0, MAX_NUMBER_CHIPS).map(chip),
      ),
      ...(this.hasKeys ? [] : scoreList(this.pair)),
      this.folds.size > 0 && tool("Unfold", "F", () => this.unfoldAll()),
      changes > 0 && tool("Previous", "K", () => this.jump(-1)),
      changes > 0 && tool("Next", "J", () => this.jump(1)),
    );
  }

  // Call this once the view is on the page. A further part of the same pair takes over the reader's place.
  scrollToStart(earlierView) {
    if (earlierView?.pair.key !== this.pair.key) {
      const first = this.topOf(this.diff.first_change);
      const { clientHeight } = this.texts;
      if (first > clientHeight - 40 && !hasImage(this.pair)) this.texts.scrollTop = first - clientHeight / 2;
      return;
    }
    const { unfolded, position, anchor, scrolled } = earlierView;
    for (const number of unfolded) this.folds.get(number)?.();
    if (position >= 0 && (!anchor || this.changes.has(position))) this.goTo(position);
    if (anchor) this.texts.scrollTop = this.topOf(anchor.change) - anchor.offset;
    else if (position < 0) this.texts.scrollTop = scrolled;
  }

  topOf(change) {
    const marks = this.changes.get(change)?.marks;
    return marks ? Math.min(...marks.map((mark) => mark.offsetTop)) : 0;
  }

  unfoldAll() {
    for (const unfold of this.folds.values()) unfold();
  }

  jump(step) {
    const count = this.diff.changes;
    if (count) this.goTo(this.position < 0 && step < 0 ? count - 1 : (this.position + step + count) % count);
  }

  // Show a difference. If it is on another page, ask for that page; the next view then comes here again.
  goTo(position, depth = this.diff.depth) {
    for (const mark of this.changes.get(this.position)?.marks ?? []) mark.classList.remove("current");
    Object.assign(this, { position, anchor: null });
    const place = `${(position + 1).toLocaleString("en")} of ${this.diff.changes.toLocaleString("en")}`;
    const change = this.changes.get(position);
    this.counter.textContent = change ? `Difference ${place}` : `Loading ${place}…`;
    if (!change) return this.loadDiff({ depth, change: position });
    for (const mark of change.marks) mark.classList.add("current");
    this.texts.scrollTop = this.topOf(position) - this.texts.clientHeight / 3;
  }
}
