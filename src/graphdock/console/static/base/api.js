// Requests to the public API. A read waits out a lost connection; a write is never repeated, since it may have happened.

import { reconnected, server } from "./connection.js";
import { credentialHeaders } from "./credential.js";
import { asText } from "./format.js";
import { API_ROOT } from "./router.js";

const GATEWAY_FAILURES = [502, 504];

export class ApiError extends Error {
  /** @param {number} status 0 when no answer came. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error @param {number} status */
export const hasStatus = (error, status) => error instanceof ApiError && error.status === status;

/** A template tag that escapes each value. @param {TemplateStringsArray} parts @param {...string} values */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/**
 * @param {string} method
 * @param {string} url
 * @param {{body?: unknown, signal?: AbortSignal, headers?: Record<string, string>}} options
 */
export async function send(method, url, { body, signal, headers = credentialHeaders() }) {
  const request = new Request(API_ROOT + url, {
    method,
    signal,
    headers: { ...headers, ...(body !== undefined && { "Content-Type": "application/json" }) },
    body: JSON.stringify(body),
  });
  const response = await fetch(request).catch(() => null);
  signal?.throwIfAborted();
  if (!response || GATEWAY_FAILURES.includes(response.status)) {
    reconnected();
    throw new ApiError(0, "The server did not answer.");
  }
  if (response.ok) return response;
  if (response.status === 401) server.dispatchEvent(new Event("unauthorized"));
  const problem = await response.json().catch(() => null);
  throw new ApiError(response.status, asText(problem?.detail ?? `The server answered ${response.status}.`));
}

/**
 * A GET, or with a body a POST that changes nothing.
 * @param {string} url
 * @param {AbortSignal} [signal]
 * @param {unknown} [body]
 * @returns {Promise<any>}
 */
export async function read(url, signal, body) {
  for (;;) {
    try {
      // The mark keeps the request out of the log of `graphdock dev`.
      const headers = { ...credentialHeaders(), "X-Console-Read": "1" };
      const response = await send(body === undefined ? "GET" : "POST", url, { body, signal, headers });
      return await response.json();
    } catch (error) {
      if (!hasStatus(error, 0)) throw error;
      await reconnected();
    }
  }
}

/** @param {string} method @param {string} url @param {unknown} [body] @returns {Promise<any>} */
export async function write(method, url, body) {
  const text = await (await send(method, url, { body })).text();
  server.dispatchEvent(new Event("changed"));
  return text ? JSON.parse(text) : null;
}
