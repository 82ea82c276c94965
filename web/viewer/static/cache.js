/** Keeps the promises that were used last. One that fails is forgotten, so that it is tried again. */
export class Cache {
  #entries = new Map();

  constructor(capacity) {
    this.capacity = capacity;
  }

  /** The key is anything that JSON can hold. `load` gets a signal that fires if its entry is dropped. */
  get(key, load) {
    const text = JSON.stringify(key);
    let entry = this.#entries.get(text);
    if (!entry) {
      const controller = new AbortController();
      entry = { controller, promise: load(controller.signal) };
      entry.promise.catch(() => this.#entries.get(text) === entry && this.#entries.delete(text));
    }
    this.#entries.delete(text);
    this.#entries.set(text, entry);
    for (const [oldest, { controller }] of this.#entries) {
      if (this.#entries.size <= this.capacity) break;
      controller.abort();
      this.#entries.delete(oldest);
    }
    return entry.promise;
  }
}
