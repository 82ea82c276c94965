// The keyboard. A control that was reached with Tab keeps its keys; one that was clicked gives them back to the map.

/** `actions` has a function for each `KeyboardEvent.key`, with "Shift+" before it for an arrow. */
export function watchKeys(actions) {
  let tabbing = false;
  addEventListener("pointerdown", () => (tabbing = false), true);
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    tabbing ||= key === "Tab";
    const action = actions[event.shiftKey && key.startsWith("Arrow") ? `Shift+${key}` : key];
    const isShortcut = event.metaKey || event.ctrlKey !== event.altKey; // both together are AltGr, which types [ and ]
    const isTaken = target.matches(tabbing ? "select, input" : "input:not([type=range], [type=checkbox])");
    const presses = (key === "Enter" && target.matches("button, a, select")) || (key === " " && tabbing && target.matches("button"));
    if (!action || isShortcut || isTaken || presses || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    action();
  });
}
