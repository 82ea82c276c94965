const caches = [];

/** Keeps the promises that were used last. One that fails is forgotten, so that it is tried again. */
export class Cache {
  #entries = new Map();

  constructor(capacity) {
    this.capacity = capacity;
    caches.push(this);
  }

  /** Gives up every request that is under way, so that it can be made again. */
  static abandonPending() {
    for (const cache of caches) {
      for (const [text, { isDone }] of cache.#entries) if (!isDone) cache.#drop(text);
    }
  }

  #drop(text) {
    this.#entries.get(text).controller.abort();
    this.#entries.delete(text);
  }

  /** The key is anything that JSON can hold. `load` gets a signal that fires if its entry is dropped. */
  get(key, load) {
    const text = JSON.stringify(key);
    let entry = this.#entries.get(text);
    if (!entry) {
      const controller = new AbortController();
      entry = { controller, promise: load(controller.signal) };
      entry.promise.then(() => (entry.isDone = true), () => this.#entries.get(text) === entry && this.#entries.delete(text));
    }
    this.#entries.delete(text);
    this.#entries.set(text, entry);
    if (this.#entries.size > this.capacity) this.#drop(this.#entries.keys().next().value);
    return entry.promise;
  }
}
