// A long list of links is one stop for the Tab key. The arrow keys move within it.

const FEW_LINKS = 12;
const STEPS = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: 10,
  PageUp: -10,
  End: Infinity,
  Home: -Infinity,
};

/** Browsers leave a link where it is if any of it is in view, also behind a sticky header. */
export function keepFocusInView() {
  document.addEventListener("focusin", ({ target }) => {
    if (target.matches("a:focus-visible")) target.scrollIntoView({ block: "nearest" });
  });
}

/** Call it again whenever the links in `list` change. */
export function asOneTabStop(list) {
  const links = [...list.querySelectorAll("a")];
  if (links.length <= FEW_LINKS && !list.onkeydown) return;
  for (const link of links) link.tabIndex = link === links[0] ? 0 : -1;
  list.onkeydown = (event) => {
    const at = links.indexOf(event.target);
    if (at < 0 || !(event.key in STEPS) || event.altKey) return;
    event.preventDefault();
    const next = links[Math.min(Math.max(at + STEPS[event.key], 0), links.length - 1)];
    for (const link of links) link.tabIndex = link === next ? 0 : -1;
    next.focus();
  };
}
