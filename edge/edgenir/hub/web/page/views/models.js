// Signed models: add one, give it to some stations and then to all, see who runs it, and roll back.

import { action, call, get, redraw, say } from "../hub.js";
import { button, h } from "../kiosk/dom.js";
import { chip, field, form, note, page, panel, table, version, warning, when } from "../parts.js";

const STATES = {
  running: ["pass", "Running"],
  sent: ["baseline", "Sent, no answer yet"],
  waiting: ["baseline", "Waiting to switch"],
  refused: ["fail", "Refused"],
  replaced: ["inconclusive", "Replaced at the station"],
};

function productPanel(product, models, deployments, stations) {
  const known = new Map(deployments.map((each) => [each.station, each]));
  const rows = stations.map((each) => ({ ...each, ...known.get(each.station) }));
  const boxes = new Map(rows.map(({ station }) => [station, h("input", { type: "checkbox" })]));

  function ticked() {
    const names = [...boxes.keys()].filter((name) => boxes.get(name).checked);
    if (!names.length) throw new Error("Tick the stations first.");
    return names;
  }

  async function order(path, body) {
    const { stations } = await call("POST", path, body);
    say("success", `The order is sent to ${stations.length === 1 ? stations[0] : `${stations.length} stations`}.`);
    redraw();
  }

  const give = ({ sha256, checksum }) => [
    button("", action(() => order("rollouts", { sha256, stations: ticked() })), null, "Give to ticked"),
    button(
      "",
      action(() => confirm(`Give ${product} ${checksum.slice(0, 8)} to every station?`) && order("rollouts", { sha256, all: true })),
      null,
      "Give to all",
    ),
  ];
  const tickAll = () => boxes.forEach((box) => (box.checked = true));
  const rollBack = action(() => order("rollbacks", { product, stations: ticked() }));
  const files = {
    Version: (each) => version(each.checksum),
    Signed: (each) => [when(each.serial), note(`key ${each.signer}${each.stations.length ? `, only for ${each.stations.join(", ")}` : ""}`)],
    Added: (each) => [when(each.time), note(each.person)],
    "#Stations that run it": (each) => rows.filter(({ running }) => running === each.checksum).length,
    "Roll out": give,
  };
  const runs = {
    Station: (each) => h("label.choice", {}, boxes.get(each.station), each.station),
    Place: (each) => each.place,
    Runs: (each) => version(each.running) || "–",
    Ordered: (each) => version(each.ordered) || "–",
    State: (each) => each.state && [chip(...(STATES[each.state] ?? ["error", each.state])), note(each.reason)],
  };
  return panel(
    product,
    table(`Models of ${product}`, models, files, "No signed model of this product has been added."),
    table(`Stations for ${product}`, rows, runs, "No station has reported yet."),
    h("div.controls", {}, button("", tickAll, null, "Tick all"), button("", rollBack, "history", "Roll back ticked")),
  );
}

export async function models() {
  const [{ models, deployments }, overview] = await Promise.all([get("models"), get("stations")]);
  const stations = overview.stations.filter(({ superseded }) => !superseded).sort((a, b) => a.station.localeCompare(b.station));
  const products = [...new Set([...models, ...deployments].map(({ product }) => product))].sort();
  const of = (product, list) => list.filter((each) => each.product === product);

  async function add({ file }) {
    const { product, checksum } = await call("POST", "models", file);
    say("success", `Added ${product} ${checksum.slice(0, 8)}. No station gets it until you give it.`);
    redraw();
  }

  return page(
    "Models",
    "Give a new model to a few stations first, and then to all.",
    warning(overview.problem),
    panel(
      "Add a signed model",
      h("p", {}, "Sign it at the desk with ", h("code", {}, "edgenir sign NEW --roll-back OLD"), ", and add both files, so that you can roll back."),
      form("Add", add, field("Model file", "file", { type: "file", accept: ".enir", required: true })),
    ),
    products.map((product) => productPanel(product, of(product, models), of(product, deployments), stations)),
  );
}
