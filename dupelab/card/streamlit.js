// What the card needs of the Streamlit page around it. Only this script relies on Streamlit's markup.

const PROBE_MS = 2000;

// Streamlit fades elements while a script runs, but the card and its header stay in use.
const noFading = new CSSStyleSheet();
noFading.replaceSync(`[class*="st-key-dupelab-"], .st-key-dupelab-header [data-stale] { opacity: 1 !important; }`);
document.adoptedStyleSheets.push(noFading);

// Watches the connection to the server until `signal` aborts.
class Connection {
  constructor(signal) {
    this.tokenRefused = false;
    this.probedAt = -Infinity;
    const observer = new MutationObserver(() => this.dismissDialog());
    observer.observe(document.body, { childList: true, subtree: true });
    signal.addEventListener("abort", () => observer.disconnect());
  }

  get lost() {
    const state = document.querySelector("[data-test-connection-state]")?.dataset.testConnectionState;
    return state !== undefined && state !== "CONNECTED";
  }

  // Streamlit's modal dialog would take the keyboard. The card works offline, and reports the cut itself.
  dismissDialog() {
    if (!this.lost) return;
    for (const dialog of document.querySelectorAll("[role=dialog]")) {
      if (dialog.textContent.includes("Connection error")) dialog.querySelector("[aria-label=Close]")?.click();
    }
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
