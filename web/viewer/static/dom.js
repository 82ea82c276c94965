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
