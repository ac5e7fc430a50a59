// Starting work on the instrument. How it ends arrives with the state, as for a button's scan.

import { call, kiosk, refresh, show, toast } from "../kiosk.js";
import { advice } from "../texts.js";
import { trouble } from "./verdict.js";
import { busy } from "./waiting.js";

export async function start(kind, path, body) {
  if (kiosk.awaited) return;
  const view = busy(kind);
  kiosk.awaited = true;
  toast();
  show(view);
  const error = await call("POST", path, body, 0).then(() => null, (error) => error);
  // A task that began has become news. Only a refusal is left to be shown here.
  if (kiosk.view === view) await refresh().catch(() => {});
  kiosk.awaited = false;
  if (error?.code === "scan-running") toast("failure", advice(error));
  else if (error && kiosk.view === view) show(trouble({ error }));
  kiosk.follow();
}
