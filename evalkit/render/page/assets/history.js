// What the reader has chosen is kept in the browser's history, so Back and a reload bring it back.

let chosen = history.state ?? {};
const restorers = [];

function store(method, address) {
  try {
    history[method](chosen, "", address);
  } catch {
    // A sandboxed frame has no history of its own. The page works without.
  }
}

/** With an `address`, this is a new step that Back undoes. */
export function remember(key, value, address) {
  chosen = { ...chosen, [key]: value };
  store(address ? "pushState" : "replaceState", address);
}

/** Calls `restore` with what is remembered under `key`: now, and whenever Back changes it. */
export function recall(key, restore) {
  restorers.push({ key, restore });
  restore(chosen[key]);
}

addEventListener("popstate", ({ state }) => {
  if (!state) {
    store("replaceState"); // a link to a section made this step
    return;
  }
  const before = chosen;
  chosen = state;
  for (const { key, restore } of restorers) {
    if (JSON.stringify(before[key]) !== JSON.stringify(state[key])) restore(state[key]);
  }
});
store("replaceState");
