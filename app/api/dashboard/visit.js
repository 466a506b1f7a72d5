// One stay on a page: its calls, and the refreshes that keep it current until it is left.

import { Refusal } from "./api.js";
import { html, show } from "./dom.js";
import { notice } from "./parts.js";

// A refresh rests this many times as long as it took, so an open tab cannot load the service.
const REST = 8;
const LONGEST_REST = 30_000;
// These cannot be got over by trying again.
const FINAL = [401, 403, 404, 422];

const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

export class Visit {
  #control = new AbortController();
  #troubles = new Map();
  #onRefusal;

  constructor(onRefusal) {
    this.#onRefusal = onRefusal;
    this.#showTrouble();
  }

  get signal() {
    return this.#control.signal;
  }

  leave() {
    this.#control.abort();
  }

  /** Runs `task` now, and again every so many seconds while the tab is in view. */
  async every(seconds, task) {
    while (!this.signal.aborted) {
      const began = performance.now();
      await this.attempt(task);
      await sleep(
        Math.max(1000 * seconds, Math.min(REST * (performance.now() - began), LONGEST_REST)),
      );
      while (document.hidden && !this.signal.aborted) await sleep(500);
    }
  }

  async attempt(task) {
    try {
      await task();
      this.#troubles.delete(task);
    } catch (error) {
      if (this.signal.aborted) return;
      if (!(error instanceof Refusal)) reportError(error);
      if (FINAL.includes(error.status)) return this.#onRefusal(error);
      this.#troubles.set(task, error.message);
    }
    if (!this.signal.aborted) this.#showTrouble();
  }

  #showTrouble() {
    const [message] = this.#troubles.values();
    const stale = "What is shown may be out of date. Trying again.";
    show(
      document.getElementById("trouble"),
      message && notice("bad", html("b", message), " ", stale),
    );
  }
}
