// The loop with the laboratory: choose samples, attach their values, see the bias, export for `update`.

import { action, call, get, queryOf, request } from "../hub.js";
import { button, h } from "../kiosk/dom.js";
import { day } from "../kiosk/texts.js";
import { chip, field, form, menu, note, page, panel, save, signed, stationLink, stationMenu, table, version, warning } from "../parts.js";
import { recordTable } from "./records.js";

const WEEK_MS = 7 * 86_400_000;
const LISTED_NAMES = 20;

export const biasTable = (biases) =>
  table(
    "Bias by instrument",
    biases,
    {
      Station: (each) => stationLink(each.station),
      Instrument: (each) => (each.simulated ? "simulated" : each.instrument || "not named"),
      Model: (each) => [each.model, " ", version(each.model_checksum), note(!each.current && "since replaced")],
      Target: (each) => each.target,
      "#Samples": (each) => each.samples,
      "#Bias": (each) => `${signed(each.bias)} ${each.unit}`,
      "#Outside the interval": (each) => each.missed,
      Intervals: (each) => (each.alarm ? chip("fail", "No longer hold") : "No alarm"),
    },
    "No scan has a laboratory value yet.",
  );

function report({ records, analyses, unmatched, lookalikes, notes }) {
  const names = unmatched.slice(0, LISTED_NAMES).join(", ") + (unmatched.length > LISTED_NAMES ? ", …" : "");
  const warnings = [
    unmatched.length && `No scan was found for ${unmatched.length} of the rows: ${names}`,
    ...lookalikes.map(([name, earlier]) => `${name} is kept apart from the earlier ${earlier}, since its unit differs.`),
    ...notes,
  ];
  return [
    h("p.message.success", {}, `Attached ${analyses.join(", ")} to ${records} of the records.`),
    ...warnings.filter(Boolean).map(warning),
  ];
}

export async function laboratory() {
  const [{ stations }, { biases }] = await Promise.all([get("stations"), get("biases")]);
  const names = [...stations.flatMap(({ products }) => products.map(({ product }) => product)), ...biases.map(({ model }) => model)];
  const products = () => menu("Product", "model", [...new Set(names)].sort().map((name) => [name, name]));
  const [chosen, attached, compared] = [h("div.stack"), h("div.stack", { role: "status" }), h("div", {}, biasTable(biases))];

  async function choose(values) {
    chosen.replaceChildren(h("p", {}, "Choosing…"));
    const { samples, csv } = await get("samples", values).finally(() => chosen.replaceChildren());
    const saveList = action(() => save("edgenir-samples.csv", new Blob(["\ufeff", csv])));
    chosen.append(recordTable(samples), h("div.controls", {}, button("", saveList, "download", "Table for the laboratory")));
  }

  async function attach({ table, ...within }) {
    attached.replaceChildren();
    attached.append(...report(await call("POST", `laboratory?${queryOf(within)}`, table)));
    compared.replaceChildren(biasTable((await get("biases")).biases));
  }

  const exportScans = async (values) => save("edgenir-update.csv", await (await request("GET", `update.csv?${queryOf(values)}`)).blob());

  return page(
    "Laboratory",
    "Send a few samples, and let the model follow their values.",
    panel(
      "1. Choose the samples to send",
      h("p", {}, "The most informative come first. Samples that have a value are left out."),
      form(
        "Choose",
        choose,
        products(),
        stationMenu(stations),
        field("Scanned since", "since", { type: "date", value: day(Date.now() - WEEK_MS) }),
        field("Samples", "count", { type: "number", min: 1, max: 200, value: 10, required: true }),
      ),
      chosen,
    ),
    panel(
      "2. Attach the laboratory's values",
      h("p", {}, "CSV or Excel, with a column named sample_id or record. If a name is not unique, add a column named station, or narrow it down here."),
      form(
        "Attach",
        attach,
        field("The laboratory's table", "table", { type: "file", required: true }),
        stationMenu(stations),
        field("Scanned from", "since", { type: "date" }),
        field("To", "until", { type: "date" }),
      ),
      attached,
    ),
    panel("3. Bias by instrument", h("p", {}, "The median of model minus laboratory. Where the intervals no longer hold, the station withholds its verdicts."), compared),
    panel(
      "4. Update the model",
      h("p", {}, "Export the scans that have a value. At the desk, run ", h("code", {}, "edgenir update MODEL edgenir-update.csv -o NEW"), ", sign the result, and add it under Models."),
      form("Export", exportScans, products(), stationMenu(stations)),
    ),
  );
}
