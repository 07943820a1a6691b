// The credential travels in a request header only. It is kept for this tab, unless its user asks for more.

const KEY = "graphdock.credential";

/** @returns {Record<string, string>} */
export function credentialHeaders() {
  return JSON.parse(sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY) ?? "{}");
}

/** @param {Record<string, string>} headers @param {boolean} lasting */
export function keepCredential(headers, lasting) {
  forgetCredential();
  (lasting ? localStorage : sessionStorage).setItem(KEY, JSON.stringify(headers));
}

export function forgetCredential() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}
