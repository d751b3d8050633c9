// Finding names as people type them.

function folded(text) {
  return text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim();
}

/** The items with the query in one of their texts: exact matches first, then those that begin so. */
export function matching(items, textsOf, query) {
  const wanted = folded(query);
  if (!wanted) return items;
  const ranks = [[], [], []];
  for (const item of items) {
    const texts = textsOf(item).map(folded);
    if (texts.includes(wanted)) ranks[0].push(item);
    else if (texts.some((text) => text.startsWith(wanted))) ranks[1].push(item);
    else if (texts.some((text) => text.includes(wanted))) ranks[2].push(item);
  }
  return ranks.flat();
}
