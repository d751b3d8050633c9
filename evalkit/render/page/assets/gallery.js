// Enlarging a picture, and labelling its shapes at a size that can be read.

import { html, svg } from "./dom.js";

const TEXT_PIXELS = 12;
const FEW_SHAPES = 4; // with more, a small picture labels only its mistakes
const FARTHEST_ROW = 6;

function overlap(a, b) {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

/** The nearest free place for a tag: on its box's upper edge, on the lower one, or further off. */
function freePlace(box, width, height, frame, taken) {
  const x = Math.max(Math.min(box.x, frame.width - width), 0);
  const tops = [box.y - height, box.y + box.height, Math.max(box.y, 0)];
  for (let n = 1; n <= FARTHEST_ROW; n++)
    tops.push(box.y - (n + 1.2) * height, box.y + box.height + (n + 0.2) * height);
  return tops
    .map((y) => ({ x, y, width, height }))
    .find(
      (tag) =>
        tag.y >= 0 && tag.y + height <= frame.height && !taken.some((other) => overlap(tag, other)),
    );
}

function labelShapes(picture, isLarge) {
  picture.querySelector(".tags")?.remove();
  const frame = picture.viewBox.baseVal;
  const size = TEXT_PIXELS / picture.getScreenCTM().a;
  const [leaders, taken] = [svg("g"), []];
  const tags = picture.appendChild(
    svg("g", { class: "tags", "font-size": size, "aria-hidden": true }, leaders),
  );
  const shapes = [...picture.querySelectorAll(".shape")].reverse(); // the mistakes first
  for (const shape of shapes) {
    if (!isLarge && shapes.length > FEW_SHAPES && !shape.classList.contains("mistake")) continue;
    const label = shape.querySelector("title").textContent;
    if (!label) continue;
    const text = tags.appendChild(svg("text", {}, label));
    const box = shape.querySelector("rect, polygon").getBBox();
    const tag = freePlace(box, text.getComputedTextLength() + size / 2, size * 1.3, frame, taken);
    if (!tag) {
      text.remove(); // its name still shows when it is pointed at
      continue;
    }
    taken.push(tag);
    const colour = shape.getAttribute("stroke");
    const x = Math.min(Math.max(box.x, tag.x), tag.x + tag.width);
    const y2 = tag.y < box.y ? box.y : Math.min(tag.y, box.y + box.height);
    leaders.append(
      svg("line", { x1: x, y1: tag.y + tag.height / 2, x2: box.x, y2, stroke: colour }),
    );
    text.before(svg("rect", { ...tag, fill: colour }));
    text.setAttribute("x", tag.x + size / 4);
    text.setAttribute("y", tag.y + size);
  }
}

export function enhanceCard(card) {
  const button = html(
    "button",
    { type: "button", class: "button", "aria-expanded": false },
    "Enlarge",
  );
  const isLarge = () => card.classList.contains("large");

  function toggle() {
    card.classList.toggle("large");
    button.textContent = isLarge() ? "Shrink" : "Enlarge";
    button.setAttribute("aria-expanded", isLarge());
    button.focus({ preventScroll: true });
    card.scrollIntoView({ block: "nearest" });
  }

  card.querySelector("figcaption").append(button);
  button.addEventListener("click", toggle);
  card.addEventListener("keydown", ({ key }) => key === "Escape" && isLarge() && toggle());
  for (const picture of card.querySelectorAll(".panels svg"))
    picture.addEventListener("click", toggle);
  new ResizeObserver(() => {
    for (const picture of card.querySelectorAll(".panels svg")) labelShapes(picture, isLarge());
  }).observe(card);
}
