// Says what became of a message that was sent by hand.

import { toast } from "./dom.js";

document.getElementById("send").addEventListener("done", ({ detail: { recipients, reply } }) => {
  if (!recipients) return toast("Nobody took the message.", "warn");
  toast(`Sent to ${recipients} recipient${recipients === 1 ? "" : "s"}.${reply === null ? "" : ` The reply: ${JSON.stringify(reply)}`}`);
});
