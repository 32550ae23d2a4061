// Building the document. Strings only ever become text nodes or attribute values, never markup.

const isShown = (child) => child !== null && child !== undefined && child !== false;

// Children may be nested in arrays. Null, undefined and false are left out.
function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(isShown));
  return parent;
}

// An attribute whose value is a function is an event handler, and `style` is an object.
function configure(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else if (isShown(value)) element.setAttribute(name, value);
  }
  return element;
}

// html("span.muted", {title}, children...). The attributes are optional.
function build(namespace, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(namespace, tag);
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) configure(element, children.shift());
  return fill(element, children);
}

const html = (selector, ...rest) => build("http://www.w3.org/1999/xhtml", selector, rest);
const svg = (selector, ...rest) => build("http://www.w3.org/2000/svg", selector, rest);

const share = (part, whole) => `${whole ? Math.min(100, (100 * part) / whole) : 0}%`;
const meter = (part, whole) =>
  html("span.meter", html("i", { style: { width: share(part, whole) } }));
const badge = (text, tone = "") => html(`span.badge.${tone}`, text);
const heading = (title, ...tools) => html("div.heading", html("h2", title), tools);

// Takes [term, text] pairs, and leaves out those without a text.
const facts = (pairs) =>
  html(
    "dl.facts",
    pairs.map(([term, text]) => (text ? [html("dt", term), html("dd", text)] : null)),
  );

// Radio buttons that look like one switch. Each option has a `label`.
function choice(name, options, chosen, onChoose) {
  const button = (option) =>
    html(
      "label",
      html("input", {
        type: "radio",
        name,
        checked: option === chosen,
        onchange: () => onChoose(option),
      }),
      html("span", option.label),
    );
  return html("div.choice", { role: "radiogroup", "aria-label": name }, options.map(button));
}

// Reports the query in lower case.
function searchBox(label, onSearch) {
  return html("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    spellcheck: "false",
    oninput: (event) => onSearch(event.target.value.trim().toLowerCase()),
  });
}

// A row that opens. Its content is made at the first need.
function disclosure(summary, makeContent) {
  const details = html("details", html("summary", summary));
  details.addEventListener("toggle", () => details.append(makeContent()), { once: true });
  return details;
}

// Appends the first items to `parent`, and returns a button that appends more.
function inBatches(parent, items, render, first = 25, batch = 200) {
  let shown = 0;
  const button = html("button.more", { type: "button", onclick: showMore });
  function show(wanted) {
    const added = items.slice(shown, shown + wanted).map(render);
    parent.append(...added);
    shown += added.length;
    const left = items.length - shown;
    button.hidden = !left;
    button.textContent =
      left > batch ? `Show ${batch} more of ${number(left)}` : `Show ${number(left)} more`;
    return added;
  }
  function showMore() {
    const [next] = show(batch);
    if (button.hidden) configure(next, { tabindex: -1 }).focus({ preventScroll: true });
  }
  show(first);
  return button;
}

function onResize(element, draw) {
  let width = 0;
  new ResizeObserver(() => {
    if (element.clientWidth !== width) draw((width = element.clientWidth));
  }).observe(element);
}

// `actions` maps a key's name to what it does.
function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(actions, event.key) || event.altKey || event.ctrlKey || event.metaKey)
      return;
    event.preventDefault();
    actions[event.key]();
  });
}
