// The address of a class, which holds its id. Everywhere else a class is known by its row.

import { data } from "./data.js";
import { html } from "./dom.js";

const CLASS_ADDRESS = "#class=";
const rowById = new Map(data.classes.map(({ id }, row) => [id, row]));

export function classHref(row) {
  return CLASS_ADDRESS + encodeURIComponent(data.classes[row].id);
}

/** The id that an address asks for, or null if it is not that of a class. */
export function idInHref(href) {
  if (!href?.startsWith(CLASS_ADDRESS)) return null;
  const written = href.slice(CLASS_ADDRESS.length);
  try {
    return decodeURIComponent(written);
  } catch {
    return written; // it was typed with a bare %
  }
}

/** The class that an address opens, or null. */
export function classInHref(href) {
  return rowById.get(idInHref(href)) ?? null;
}

export function classLink(row, text) {
  return row === undefined || row === null ? text : html("a", { href: classHref(row) }, text);
}
