// What is shown in place of the map: the form to sign in, or why there is nothing to draw.

import { get, storeToken, storedToken } from "./api.js";
import { catalogue } from "./catalogue.js";
import { byId, say } from "./dom.js";
import { reload } from "./state.js";

let hasAskedToSignIn = false;

/** Reports whether the map may be drawn. */
export function drawDoor() {
  const { gateway, datasets, others, error } = catalogue;
  const isEmpty = !error && !datasets.length;
  const mustSignIn = error?.status === 401 || (isEmpty && gateway.anonymous);
  const isOpen = mustSignIn || hasAskedToSignIn;
  if (isOpen && byId("sign-in").hidden) {
    say("sign-in-problem", error?.status === 401 && storedToken() && "The gateway no longer takes your token.");
    byId("sign-in").hidden = false;
    byId("token").focus();
  }
  byId("sign-in").hidden = !isOpen;
  byId("sign-in-cancel").hidden = mustSignIn;
  byId("login").hidden = !gateway?.anonymous || isOpen;
  byId("logout").hidden = !storedToken() || isOpen;

  byId("empty").hidden = !isEmpty || isOpen;
  byId("empty-advice").hidden = Boolean(gateway?.token);
  say("empty-title", others.length ? "There is nothing to draw" : gateway?.token ? `The token ${gateway.token} may read no dataset here` : "This store is empty");
  say("empty-others", others.length && `The viewer draws grids and stations. This store has only ${others.map(({ name, kind }) => `${name} (${kind})`).join(", ")}.`);
  return datasets.length > 0 && !mustSignIn;
}

// A reload keeps the view, and drops all that was read with other rights.
function reloadWith(token, lasts) {
  storeToken(token, lasts);
  reload();
}

byId("sign-in").addEventListener("submit", async (event) => {
  event.preventDefault();
  const token = byId("token").value.trim();
  try {
    await get("v1", "json", undefined, encodeURI(token));
    reloadWith(token, byId("stay").checked);
  } catch (error) {
    say("sign-in-problem", error.status === 401 ? "The gateway does not know this token." : error.message);
  }
});
for (const [id, isAsked] of [["login", true], ["sign-in-cancel", false]]) {
  byId(id).addEventListener("click", () => {
    hasAskedToSignIn = isAsked;
    drawDoor();
  });
}
byId("logout").addEventListener("click", () => reloadWith());
