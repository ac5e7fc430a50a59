// Starting work on the instrument. How it ends arrives with the state, as for a button's scan.

import { call, kiosk, show } from "../kiosk.js";
import { trouble } from "./verdict.js";
import { busy } from "./waiting.js";

export async function start(kind, path, body) {
  if (kiosk.awaited) return;
  const view = busy(kind);
  kiosk.awaited = true;
  show(view);
  try {
    await call("POST", path, body);
  } catch (error) {
    if (kiosk.view === view && error.code !== "scan-running") show(trouble(error));
  } finally {
    kiosk.awaited = false;
  }
}
