// The keyboard. A control that was reached with Tab keeps its keys; one that was clicked gives them back to the map.

/** `actions` has a function for each `KeyboardEvent.key`. */
export function watchKeys(actions) {
  let tabbing = false;
  addEventListener("pointerdown", () => (tabbing = false), true);
  addEventListener("keydown", (event) => {
    tabbing ||= event.key === "Tab";
    const action = actions[event.key];
    const isShortcut = event.metaKey || event.ctrlKey !== event.altKey; // both together are AltGr, which types [ and ]
    const isTaken = event.target.matches(tabbing ? "select, input" : "input[type=number]");
    const pressesButton = tabbing && event.key === " " && event.target.matches("button");
    if (!action || isShortcut || isTaken || pressesButton || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    action();
  });
}
