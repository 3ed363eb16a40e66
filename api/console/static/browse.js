// What an OPC UA server has, a folder at a time.

import { api } from "./api.js";
import { element } from "./dom.js";

const tree = document.getElementById("browse");
const device = tree?.dataset.device;

function variable(node) {
  const query = new URLSearchParams({ device, address: node.address, path: `${device}.${node.name}` });
  return [
    element("span", { class: "chip" }, `${node.dataType ?? "unknown"}${node.array ? "[]" : ""}`),
    node.writable && element("span", { class: "chip" }, "writable"),
    element("a", { href: `/new/tags?${query}`, "aria-label": `Add ${node.name} as a tag` }, "Add as a tag"),
  ];
}

function branch(node) {
  const inside = element("div");
  const ontoggle = ({ target }) => target.open && list(inside, node.address);
  const facts = node.kind === "variable" && element("span", { class: "leaf row" }, variable(node));
  const summary = element("summary", {}, node.name, facts && element("code", { class: "muted" }, node.address));
  // A variable can have variables of its own, as a structure does.
  return element("li", {}, element("details", { ontoggle }, summary, inside), facts);
}

async function list(place, address = "") {
  place.replaceChildren(element("p", { class: "muted" }, "Asking the server…"));
  try {
    const { nodes } = await api("GET", `/devices/${encodeURIComponent(device)}/browse?node=${encodeURIComponent(address)}`);
    place.replaceChildren(nodes.length ? element("ul", {}, nodes.map(branch)) : element("p", { class: "muted" }, "Nothing is inside."));
  } catch (error) {
    const again = element("button", { onclick: () => list(place, address) }, "Try again");
    place.replaceChildren(element("p", { class: "row" }, element("span", { class: "toned bad" }, error.message), again));
  }
}

if (tree) list(tree);
