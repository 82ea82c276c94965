// Builds the page from text nodes alone, so that names from users' files never become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Shows a text in an element, or hides the element if there is none. */
export function say(id, text) {
  Object.assign(byId(id), { textContent: text || "", hidden: !text });
}

/** Fills a picker with pairs of value and label, and hides it if there are too few. It leaves an open list alone if it can. */
export function offer(id, choices, value, least = 1) {
  const picker = byId(id);
  const same = (option, i) => option.value === choices[i][0] && option.textContent === choices[i][1];
  if (picker.length !== choices.length || ![...picker.options].every(same)) {
    picker.replaceChildren(...choices.map(([choice, label]) => new Option(label, choice)));
  }
  if (picker.value !== value) picker.value = value;
  picker.parentElement.hidden = choices.length < least;
}

/** Sets an input, unless the user is typing in it. */
export function fill(id, value) {
  const input = byId(id);
  if (document.activeElement !== input || input.value === input.dataset.entered) input.value = input.dataset.entered = value;
}
addEventListener("change", ({ target }) => (target.dataset.entered = target.value), true);
