// Small helpers. All scripts of this folder are joined into one module, this one first.
// Text reaches the page only as text nodes, never as markup.

const ACTIONS = { keep: "Kept", fold: "Folded", drop: "Dropped" };
// What would be invisible, or would reorder the text around it.
const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

const byId = (id) => document.getElementById(id);
const figure = new Intl.NumberFormat("en").format;
const brief = new Intl.NumberFormat("en", { notation: "compact" }).format;
const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

function spelled(character) {
  const code = character.charCodeAt(0).toString(16);
  return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
}

const printable = (text) => text.replace(CONTROL, spelled);

/** `make("p.hint", "text", child)`. Children that are null, false or "" are left out. */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, ...children);
}

function fill(element, ...children) {
  const present = children.filter(Boolean);
  element.replaceChildren(...present.map((c) => (typeof c === "string" ? printable(c) : c)));
  return element;
}

/** Two bars from one origin, each a share of the full width. */
function bars(under, over) {
  const bar = (share) => {
    const element = make("i");
    element.style.width = share > 0 ? `max(2px, ${100 * share}%)` : "0";
    return element;
  };
  return make("div.bars", bar(under), bar(over));
}

/** In a group of buttons of which one is pressed. */
function press(group, value) {
  for (const button of group.children) button.ariaPressed = button.value === value;
}

function onSwitch(group, choose) {
  group.addEventListener("click", ({ target }) => {
    const value = target.closest("button")?.value;
    if (!value) return;
    press(group, value);
    choose(value);
  });
}

/** Of items in order of `start`: the index of the last that starts by `offset`, or else 0. */
const indexAt = (items, offset) => lastAtMost(items.length, (at) => items[at].start, offset);

/** The index of the last of `count` ascending values that is at most `wanted`, or else 0. */
function lastAtMost(count, valueAt, wanted) {
  let [low, high] = [0, count - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (valueAt(middle) <= wanted) low = middle;
    else high = middle - 1;
  }
  return low;
}
