// Making and changing elements. Text always goes in as text.

/** element("a", {href: "/"}, "Home"). An attribute that begins with "on" is a listener. */
export function element(name, attributes = {}, ...children) {
  const made = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) made.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) made.setAttribute(key, value === true ? "" : value);
  }
  made.append(...children.flat().filter((child) => child != null && child !== false));
  return made;
}

export function toast(text, tone = "good") {
  const note = element("p", { class: `notice ${tone}` }, text);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 12000 : 4000);
}

export function debounced(action, delayMs) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, delayMs);
  };
}

/** Make `old` like `fresh` with few changes, so that focus, selection and typing survive. */
export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep") || old.isEqualNode(fresh)) return;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open" && name !== "aria-busy") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  const wanted = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !wanted.has(child.id)) child.remove();
  [...fresh.childNodes].forEach((child, index) => {
    const here = old.childNodes[index] ?? null;
    const twin = child.id ? [...old.children].find((each) => each.id === child.id) : !here?.id && here;
    if (twin?.nodeName !== child.nodeName) return old.insertBefore(child.cloneNode(true), here);
    if (twin !== here) old.insertBefore(twin, here);
    morph(twin, child);
  });
  while (old.childNodes.length > fresh.childNodes.length) old.lastChild.remove();
}

/** A page or fragment from the server, without the blank text between rows, which would upset `morph`. */
export function parseHtml(text) {
  const page = new DOMParser().parseFromString(text, "text/html");
  dropBlanks(page);
  return page;
}

export function dropBlanks(page) {
  for (const list of page.querySelectorAll("tbody, ul, ol")) {
    for (const child of [...list.childNodes]) if (child.nodeType === Node.TEXT_NODE) child.remove();
  }
}
