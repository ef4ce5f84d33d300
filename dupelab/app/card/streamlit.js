// What the card needs of the Streamlit page around it. Only this script relies on Streamlit's markup.

const PROBE_MS = 2000;

// Streamlit fades elements while a script runs, but the card and its header stay in use.
const noFading = new CSSStyleSheet();
noFading.replaceSync(`[class*="st-key-dupelab-"], .st-key-dupelab-header [data-stale] { opacity: 1 !important; }`);
document.adoptedStyleSheets.push(noFading);

const connectionDialog = () =>
  [...document.querySelectorAll("[role=dialog]")].find(({ textContent }) => textContent.includes("Connection error"));

// Watches the connection to the server until `signal` aborts.
class Connection {
  constructor(signal) {
    this.tokenRefused = false;
    this.probedAt = -Infinity;
    const observer = new MutationObserver(() => this.dismissDialog());
    observer.observe(document.body, { childList: true, subtree: true });
    signal.addEventListener("abort", () => observer.disconnect());
    const rememberFocus = (event) => {
      if (connectionDialog()?.contains(event.relatedTarget)) this.interrupted ??= event.composedPath()[0];
    };
    document.addEventListener("focusout", rememberFocus, { signal });
  }

  get lost() {
    const state = document.querySelector("[data-test-connection-state]")?.dataset.testConnectionState;
    return state !== undefined && state !== "CONNECTED";
  }

  // Streamlit's modal dialog would take the keyboard. The card works offline, and reports the cut itself.
  // The focus must go back too, or the rest of a note would be typed as labels.
  dismissDialog() {
    const dialog = this.lost && connectionDialog();
    if (dialog) return dialog.querySelector("[aria-label=Close]")?.click();
    this.interrupted?.focus();
    this.interrupted = null;
  }

  // A server that restarted with a new token looks like a network cut to Streamlit, but it answers 401.
  async probe() {
    if (!this.lost) this.tokenRefused = false;
    if (!this.lost || performance.now() - this.probedAt < PROBE_MS) return;
    this.probedAt = performance.now();
    const options = { method: "HEAD", cache: "no-store", signal: AbortSignal.timeout(PROBE_MS) };
    const response = await fetch(location.pathname, options).catch(() => null);
    this.tokenRefused = response?.status === 401;
  }
}
