// Links and images whose address somebody else wrote. Only a person's click makes a request to such an address.

import { h } from "../base/dom.js";
import { preview } from "../base/format.js";
import { button } from "./controls.js";
import { icon } from "./icons.js";

/** @param {string} address @param {string[]} protocols */
function parse(address, protocols) {
  const url = URL.canParse(address) ? new URL(address) : null;
  return url && protocols.includes(url.protocol) ? url : null;
}

/** A link to the web or to a mailbox. Any other address leaves only its text. @param {string} address @param {Child} text */
export function link(address, text) {
  const url = parse(address, ["http:", "https:", "mailto:"]);
  return url
    ? h("a", { href: url.href, title: url.href, target: "_blank", rel: "noopener noreferrer" }, text)
    : h("span", {}, text);
}

/** @param {string} address @param {string} [description] */
export function image(address, description = "") {
  const picture = () => {
    const element = h("img", { class: "picture", src: address, alt: description || "Image" });
    element.addEventListener("error", () =>
      element.replaceWith(h("span", { class: "chip" }, icon("alert"), "The image could not be loaded")),
    );
    return element;
  };
  if (address.startsWith("data:image/")) return picture();
  const url = parse(address, ["http:", "https:"]);
  if (!url) return h("span", { class: "chip" }, icon("image"), preview(description || address, 60));
  const gate = button([icon("image"), `Load image from ${url.host}`], () => gate.replaceWith(picture()), {
    title: url.href,
  });
  // Inside a link, the click that loads the image must not also follow the link.
  gate.addEventListener("click", (event) => event.preventDefault());
  return gate;
}
