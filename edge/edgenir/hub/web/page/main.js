// Shows the view that the address names, or the sign-in.

import { action, call, get, redraw, say } from "./hub.js";
import { button, h, icon } from "./kiosk/dom.js";
import { useTexts } from "./kiosk/texts.js";
import { field, form, panel } from "./parts.js";
import { audit, integrity } from "./views/logs.js";
import { laboratory } from "./views/laboratory.js";
import { models } from "./views/models.js";
import { record, records } from "./views/records.js";
import { station } from "./views/station.js";
import { stations } from "./views/stations.js";

const VIEWS = { stations, station, records, record, laboratory, models, integrity, audit };
const TABS = { stations: "Stations", records: "Records", laboratory: "Laboratory", models: "Models", integrity: "Integrity", audit: "Audit trail" };
const LIVE = ["stations", "station", "models", "integrity"];
const REFRESH_MS = 5000;

const main = document.querySelector("main");
const paused = document.querySelector("#paused");
let person;
let latest = 0;
let stale = false;

function drawBar(view) {
  const tab = ([name, text]) => h("a", { href: `#${name}`, "aria-current": name.startsWith(view) && "page" }, text);
  const signOut = action(() => call("DELETE", "session").then(redraw));
  const signedIn = [h("nav", {}, Object.entries(TABS).map(tab)), h("span", {}, person), button("", signOut, null, "Sign out")];
  document.querySelector("#bar").replaceChildren(h("b", {}, icon("scan"), "edgenir hub"), ...(person ? signedIn : []));
}

const signIn = () =>
  h(
    "div.sign-in",
    {},
    panel(
      null,
      h("h1", {}, "Sign in"),
      form(
        "Sign in",
        (values) => call("POST", "session", values).then(redraw),
        field("Name", "name", { required: true, autocomplete: "username" }),
        field("PIN", "pin", { required: true, type: "password", inputmode: "numeric", autocomplete: "current-password" }),
      ),
    ),
  );

function place(view, content) {
  drawBar(view);
  main.replaceChildren(content);
  main.dataset.view = view;
  paused.hidden = true;
}

/** Whether drawing again would undo what the reader is doing. */
const inUse = () =>
  !getSelection().isCollapsed ||
  document.querySelector(":focus-visible:not(main), input:checked") ||
  [...main.querySelectorAll("input[type=file]")].some((input) => input.value);

async function draw(unasked) {
  const turn = unasked ? latest : ++latest;
  const [name, query] = location.hash.slice(1).split("?");
  const view = Object.hasOwn(VIEWS, name) ? name : "stations";
  try {
    if (!person) {
      const session = await get("session");
      useTexts({ language: "en", texts: session.texts });
      person = session.name;
    }
    const content = await VIEWS[view](Object.fromEntries(new URLSearchParams(query)));
    if (turn !== latest) return;
    if (stale) say();
    stale = false;
    if (unasked && (view !== main.dataset.view || content.isEqualNode(main.firstChild))) return;
    if (unasked && inUse()) paused.hidden = false;
    else place(view, content);
  } catch (error) {
    if (turn !== latest) return;
    if (error.code === "signed-out") {
      person = undefined;
      place("sign-in", signIn());
      main.querySelector("input").focus();
    } else {
      stale = true;
      say("failure", error.message);
      if (!unasked) place(view, h("div"));
    }
  }
}

async function refresh() {
  if (LIVE.includes(main.dataset.view) && !document.hidden) await draw(true);
  setTimeout(refresh, REFRESH_MS);
}

paused.append("There is news, held back while you work.", button("", redraw, null, "Refresh"));
addEventListener("redraw", () => draw(false));
addEventListener("hashchange", async () => {
  say();
  await draw(false);
  scrollTo(0, 0);
  if (person) main.focus({ preventScroll: true });
});
draw(false).then(() => setTimeout(refresh, REFRESH_MS));
