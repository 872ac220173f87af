// Building the document, and the two behaviours that several of its parts share.

/** Fills an element. Strings among the children become text nodes, never markup. */
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}
const present = (children) => children.flat(Infinity).filter(Boolean);
const h = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

/** Makes the buttons of a container one stop for Tab. `step` gives the button that a key leads to. */
function oneTabStop(container, step) {
  container.addEventListener("focusin", ({ target }) => setTabStop(container, target));
  container.addEventListener("keydown", (event) => {
    if (!event.key.startsWith("Arrow") || event.altKey || event.metaKey) return;
    event.preventDefault();
    step(event.target, event.key.slice("Arrow".length))?.focus();
  });
}

function setTabStop(container, stop) {
  for (const button of container.querySelectorAll("button")) button.tabIndex = button === stop ? 0 : -1;
}

/** A page on plain http has no clipboard, and has to use the older way. Says whether it worked. */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const supply = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", supply);
    const isCopied = document.execCommand("copy");
    document.removeEventListener("copy", supply);
    return isCopied;
  }
}

/** Where copying is forbidden, the node that shows the text is selected. */
function copyButton(title, getText, shownIn) {
  const click = async ({ currentTarget: button }) => {
    const isCopied = await copy(getText());
    if (!isCopied && shownIn) getSelection().selectAllChildren(shownIn);
    const advice = shownIn ? "Press Ctrl-C" : "Copy it from the address bar";
    button.textContent = isCopied ? "Copied" : advice;
    setTimeout(() => { button.textContent = title; }, 4000);
  };
  return h("button", { class: "copy", "aria-live": "polite", click }, title);
}
