// Calls the API, and reports what went wrong.

import { h } from "./kiosk/dom.js";

/** Without the empty values. */
export const queryOf = (values) => String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));

export const address = (view, values = {}) => `#${view}?${queryOf(values)}`;

export const redraw = () => dispatchEvent(new Event("redraw"));

/** `body` is a file, or else is sent as JSON. */
export async function request(method, path, body) {
  const sent = body instanceof Blob ? body : JSON.stringify(body);
  const response = await fetch(`api/${path}`, { method, body: sent }).catch(() => {
    throw new Error("The hub does not answer. What is shown may be out of date.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: { text: `${response.status} ${response.statusText}` } }));
  throw Object.assign(new Error(error.text), { code: error.code });
}

export const call = async (method, path, body) => (await request(method, path, body)).json();

export const get = (path, values = {}) => call("GET", `${path}?${queryOf(values)}`);

export function say(kind, text) {
  document.querySelector("#alert").replaceChildren(text ? h(`p.message.${kind}`, {}, text) : "");
}

/** An event handler that does its work once at a time, and shows its error. */
export function action(work) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    say();
    try {
      await work(event);
    } catch (error) {
      const ended = error.code === "signed-out";
      say("failure", ended ? "Your session has ended, so nothing was done. Sign in again." : error.message);
      if (ended) redraw();
    } finally {
      busy = false;
    }
  };
}
