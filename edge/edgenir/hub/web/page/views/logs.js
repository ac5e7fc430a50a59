// What the hub found wrong with the stations' records and messages, and who did what.

import { action, address, call, get, redraw } from "../hub.js";
import { button, h } from "../kiosk/dom.js";
import { chip, note, page, pages, panel, sentence, stationLink, table, when } from "../parts.js";

const KINDS = { fork: "Clone or restored copy" };

export async function integrity() {
  const { findings, set_aside } = await get("findings");
  const review = (finding) => action(() => call("POST", "reviews", { finding }).then(redraw));
  const faults = {
    Found: (each) => when(each.time),
    Station: (each) => stationLink(each.station),
    Kind: (each) => chip(each.reviewed_by ? "baseline" : "fail", KINDS[each.kind] ?? sentence(each.kind)),
    Finding: (each) => each.text,
    "Reviewed by": (each) => each.reviewed_by || button("", review(each.id), null, "Mark as reviewed"),
  };
  const messages = {
    "Last seen": (each) => when(each.time),
    Topic: (each) => each.topic,
    Reason: (each) => [each.reason, note(h("code", {}, each.excerpt))],
    "#Bytes": (each) => each.size,
    "#Times": (each) => each.repeats,
  };
  return page(
    "Integrity",
    "The hub verifies each station's chain of records as it grows.",
    panel("Gaps, rewrites and clones", table("Findings", findings, faults, "No fault has been found in any chain.")),
    panel("Messages set aside", table("Messages set aside", set_aside, messages, "No message has been set aside.")),
  );
}

export async function audit({ offset }) {
  const { actions, more, first_broken } = await get("actions", { offset });
  const columns = {
    "#Number": (each) => each.number,
    Time: (each) => when(each.time),
    Person: (each) => each.person,
    Action: (each) => each.text,
  };
  return page(
    "Audit trail",
    ["What people did at the hub. See also ", h("a", { href: address("records", { kind: "audit" }) }, "what they did at the stations"), "."],
    first_broken && h("p.message.failure", {}, `Action ${first_broken} was changed afterwards, or one before it was removed.`),
    panel(null, table("Actions", actions, columns, "Nothing has been done yet."), pages("audit", {}, offset, more && actions.length)),
  );
}
