// @ts-check
// Asks for a token.
import { token } from "./api.js";
import { h } from "./dom.js";
import { reload } from "./route.js";
import { field, input } from "./ui/controls.js";
import { dialog } from "./ui/dialog.js";

let asking = false;

/** @param {string} why @param {() => void} then */
export function signIn(why, then = reload) {
  if (asking) return;
  asking = true;
  const secret = input("token", "", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", title: "ASCII, with no spaces" });
  dialog({
    title: "Sign in",
    action: "Sign in",
    content: [
      h("p", {}, why),
      field("Token", secret),
      h("p", { class: "hint" }, "Make one with ", h("code", {}, "redoubt token create NAME --scope read"), ". Bans and uploads also need the scope write. This tab keeps it until you close it."),
    ],
    submit: async () => {
      token.set(secret.value.trim());
      asking = false;
      then();
    },
    cancelled: () => (asking = false),
  });
}
