// Choosing the class to show: by a search, by any link to a class, or by the page's address.

import { classView } from "./class_view.js";
import { data } from "./data.js";
import { html } from "./dom.js";
import { recall, remember } from "./history.js";
import { classHref, classInHref, classLink, idInHref } from "./links.js";
import { countText } from "./numbers.js";
import { matching } from "./search.js";

const MOST_FOUND = 12;

function classSearch(open) {
  const input = html("input", {
    type: "search",
    placeholder: "Name or id",
    id: "class-search",
    autocomplete: "off",
  });
  const [count, list] = [
    html("span", { class: "note", role: "status" }),
    html("ul", { class: "found" }),
  ];
  const every = [...data.classes.keys()];
  const textsOf = (row) => [data.classes[row].name, data.classes[row].id];
  let found = [];

  function show() {
    const isTyped = input.value.trim() !== "";
    found = matching(every, textsOf, input.value);
    count.textContent = ` ${isTyped ? `${countText(found.length)} of ` : ""}${countText(every.length)} classes`;
    const shown = isTyped || every.length <= MOST_FOUND ? found.slice(0, MOST_FOUND) : [];
    list.replaceChildren(
      ...shown.map((row) => html("li", {}, classLink(row, data.classes[row].name))),
    );
  }

  input.addEventListener("input", () => {
    show();
    remember("search", input.value);
  });
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && input.value.trim() && found.length) open(found[0]);
  });
  recall("search", (saved) => {
    input.value = saved ?? "";
    show();
  });
  return html(
    "div",
    { class: "search" },
    html("label", { for: input.id }, "Open a class "),
    input,
    count,
    list,
  );
}

export function classPicker(place) {
  const view = html("div");
  const show = (row) => view.replaceChildren(classView(row));

  function open(row, address) {
    remember("class", row, address);
    show(row);
    place.closest("section").scrollIntoView();
    view.querySelector("h3").focus({ preventScroll: true });
  }

  place.append(
    classSearch((row) => open(row, classHref(row))),
    view,
  );
  recall("class", (saved) => show(data.classes[saved] ? saved : data.weakest));
  document.addEventListener("click", (event) => {
    const row = classInHref(event.target.closest("a")?.getAttribute("href"));
    if (row === null || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    open(row, classHref(row));
  });

  /** An address that was typed or passed on. After Back, the browser restores the place itself. */
  function follow() {
    const id = idInHref(location.hash);
    if (id === null) return;
    const row = classInHref(location.hash);
    if (row === null) {
      view.replaceChildren(html("p", { role: "alert" }, `No class has the id ${id}.`));
      remember("class", null);
      place.closest("section").scrollIntoView();
    } else if (row !== history.state?.class) {
      open(row);
    }
  }

  addEventListener("hashchange", follow);
  follow();
}
