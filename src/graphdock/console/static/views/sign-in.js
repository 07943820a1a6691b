import { send } from "../base/api.js";
import { keepCredential } from "../base/credential.js";
import { h } from "../base/dom.js";
import { API_ROOT } from "../base/router.js";
import { disclosure } from "../ui/controls.js";
import { field, form } from "../ui/dialog.js";

export const logo = () => h("img", { class: "logo", src: `${API_ROOT}/console/icon.svg`, alt: "" });

/** @param {string} name @param {string} secret */
function asHeaders(name, secret) {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) throw new Error(`"${name}" is not the name of a header.`);
  if (!/^[ -~]+$/.test(secret)) throw new Error("A credential can hold only printable ASCII characters.");
  // A value with a space brings its own scheme, such as "Basic …".
  const bare = name.toLowerCase() === "authorization" && !secret.includes(" ");
  return { [name]: bare ? `Bearer ${secret}` : secret };
}

/** @param {(session: Session) => void} signedIn */
export function signInView(signedIn) {
  const secret = h("input", { type: "password", required: true, autocomplete: "current-password", "data-focus": true });
  const header = h("input", { class: "mono", value: "Authorization", spellcheck: "false" });
  const lasting = h("input", { type: "checkbox" });
  const submit = async () => {
    const headers = asHeaders(header.value.trim(), secret.value.trim());
    /** @type {Session} */
    const session = await (await send("GET", "/console/api/session", { headers })).json();
    if (session.user === null) throw new Error(session.refusal ?? "The server refused this credential.");
    keepCredential(headers, lasting.checked);
    signedIn(session);
  };
  const fields = [
    field("Token or API key", secret),
    h("label", { class: "row" }, lasting, "Stay signed in on this device"),
    disclosure({ class: "reasoning" }, "Use another header", () =>
      field("Header", header, "Authorization sends a bearer token. Any other header sends the value as typed."),
    ),
  ];
  const intro = h("p", { class: "muted" }, "This server asks who you are. You will see what its API lets you see.");
  return h(
    "main",
    { class: "sign-in" },
    h(
      "div",
      { class: "card stack" },
      logo(),
      h("h1", {}, "Sign in to graphdock"),
      intro,
      form(fields, "Sign in", submit),
    ),
  );
}
