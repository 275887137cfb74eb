// A tree of cards that can be panned and zoomed. Only those in sight are in the document.

import { h, iconButton, redraw, svg } from "./dom.mjs";

const [WIDTH, HEIGHT, STEP_X, STEP_Y] = [196, 72, 216, 104];
const [MIN_ZOOM, MAX_ZOOM, LEGIBLE] = [0.15, 2, 0.65];

/**
 * Leaves stand side by side, and a parent over the middle of its children. There is no recursion, since a thread may be long.
 * @param {Map<number | null, Card[]>} children
 */
function layOut(children) {
  /** @type {Map<number, Point>} */
  const places = new Map();
  /** @type {Card[]} */
  const order = [];
  const stack = (children.get(null) ?? []).map((card) => ({ card, depth: 0 }));
  let column = 0;
  for (let next = stack.pop(); next; next = stack.pop()) {
    const [below, depth] = [children.get(next.card.id) ?? [], next.depth + 1];
    places.set(next.card.id, [below.length ? 0 : column++ * STEP_X, next.depth * STEP_Y]);
    order.push(next.card);
    stack.push(...below.toReversed().map((card) => ({ card, depth })));
  }
  for (const card of order.reverse()) {
    const [own, below] = [places.get(card.id), (children.get(card.id) ?? []).map((it) => places.get(it.id)?.[0] ?? 0)];
    if (own && below.length) own[0] = (below[0] + below[below.length - 1]) / 2;
  }
  order.forEach((card) => card.position && places.set(card.id, card.position));
  return places;
}

/**
 * @param {object} options
 * @param {string} options.label
 * @param {(id: number) => [tone: string, content: Child]} options.describe
 * @param {(id: number | undefined, adds?: boolean) => unknown} options.select
 * @param {(id: number) => unknown} options.open
 * @param {(pointer?: PointerEvent) => unknown} options.hover while a card is dragged, and with nothing when that ends
 * @param {(id: number, position: Point, pointer: PointerEvent) => unknown} options.drop
 * @param {Child} options.controls
 */
export function canvas({ label, describe, select, open, hover, drop, controls }) {
  const edges = ["plain", "cut", "on-path"].map((kind) => svg("path", { class: kind }));
  const world = h("div", "world", svg("svg", { class: "edges" }, edges));
  const surface = h(
    "div",
    { class: "surface", tabindex: 0, role: "group", "aria-label": `${label}. Arrow keys move between its nodes.` },
    world,
  );
  let [cards, children, places] = [
    /** @type {Map<number, Card>} */ (new Map()),
    /** @type {Map<number | null, Card[]>} */ (new Map()),
    layOut(new Map()),
  ];
  let [x, y, zoom, frame, current] = [0, 0, 1, 0, 0];
  /** Until the user has moved the view, it keeps itself fitted. */
  let isSteered = false;
  /** @type {Map<number, HTMLElement>} */
  const mounted = new Map();

  function draw() {
    frame = 0;
    world.style.transform = `translate(${x}px, ${y}px) scale(${zoom})`;
    const [left, top, right, bottom] = [
      -x / zoom - WIDTH,
      -y / zoom - HEIGHT,
      (surface.clientWidth - x) / zoom,
      (surface.clientHeight - y) / zoom,
    ];
    const [paths, seen] = [["", "", ""], new Set()];
    for (const card of cards.values()) {
      const [cx, cy] = places.get(card.id) ?? [0, 0];
      const [px, py] = places.get(card.parent ?? card.id) ?? [0, 0];
      if (Math.max(cx, px) < left || Math.min(cx, px) > right || Math.max(cy, py) < top || Math.min(cy, py) > bottom)
        continue;
      const [from, to, middle] = [px + WIDTH / 2, cx + WIDTH / 2, (py + HEIGHT + cy) / 2];
      if (card.parent !== null)
        paths[card.isCut ? 1 : card.isOnPath ? 2 : 0] +=
          `M${from} ${py + HEIGHT}C${from} ${middle} ${to} ${middle} ${to} ${cy}`;
      if (cx < left || cx > right || cy < top || cy > bottom) continue;
      seen.add(card.id);
      if (!mounted.has(card.id)) {
        mounted.set(card.id, world.appendChild(h("div", { "data-id": card.id })));
        refresh(card.id);
      }
      mounted.get(card.id)?.style.setProperty("translate", `${cx}px ${cy}px`);
    }
    mounted.forEach((element, id) => seen.has(id) || (element.remove(), mounted.delete(id)));
    edges.forEach((edge, at) => edge.setAttribute("d", paths[at]));
  }
  const drawSoon = () => (frame ||= requestAnimationFrame(draw));

  /** @param {number} id */
  function refresh(id) {
    const element = mounted.get(id);
    if (!element || !cards.has(id)) return;
    const [tone, content] = describe(id);
    element.className = `card ${tone}`;
    redraw(element, content);
  }

  /** @param {number} factor @param {Point} [around] */
  function zoomBy(factor, [cx, cy] = [surface.clientWidth / 2, surface.clientHeight / 2]) {
    isSteered = true;
    const next = Math.min(MAX_ZOOM, Math.max(MIN_ZOOM, zoom * factor));
    [x, y, zoom] = [cx - ((cx - x) * next) / zoom, cy - ((cy - y) * next) / zoom, next];
    drawSoon();
  }

  /** Pans just enough to have a card in sight. @param {number} id */
  function reveal(id) {
    const [cx, cy] = places.get((current = id)) ?? [0, 0];
    x = Math.max(Math.min(x, surface.clientWidth - (cx + WIDTH) * zoom - 24), 24 - cx * zoom);
    y = Math.max(Math.min(y, surface.clientHeight - (cy + HEIGHT) * zoom - 72), 64 - cy * zoom);
    drawSoon();
  }

  /** @param {number} [least] the smallest zoom to do it with */
  function fit(least = MIN_ZOOM) {
    if (!surface.clientWidth || !places.size) return;
    isSteered ||= least === MIN_ZOOM;
    const all = [...places.values()];
    const span = (/** @type {number} */ axis) =>
      all.reduce(([low, high], it) => [Math.min(low, it[axis]), Math.max(high, it[axis])], [Infinity, -Infinity]);
    const [[left, right], [top, bottom]] = [span(0), span(1)];
    zoom = Math.max(
      least,
      Math.min(
        1,
        (surface.clientWidth - 48) / (right - left + WIDTH),
        (surface.clientHeight - 136) / (bottom - top + HEIGHT),
      ),
    );
    [x, y] = [(surface.clientWidth - (left + right + WIDTH) * zoom) / 2, 64 - top * zoom];
    reveal(current);
  }

  /** @param {Event} event */
  const cardAt = ({ target }) =>
    cards.get(Number(target instanceof Element ? (target.closest(".card")?.getAttribute("data-id") ?? NaN) : NaN));

  surface.addEventListener("pointerdown", (down) => {
    if (down.button || !down.isPrimary) return;
    const [card, gesture] = [cardAt(down), new AbortController()];
    const origin = card && down.pointerType !== "touch" ? places.get(card.id) : undefined;
    const [startX, startY] = origin ?? [x, y];
    const ghost = h("div", "ghost", card && mounted.get(card.id)?.firstChild?.textContent);
    let hasMoved = false;
    const move = (/** @type {PointerEvent} */ pointer) => {
      const { clientX, clientY } = pointer;
      const [dx, dy] = [clientX - down.clientX, clientY - down.clientY];
      if (!(hasMoved ||= Math.hypot(dx, dy) > 4)) return;
      isSteered = true;
      if (card && origin) {
        places.set(card.id, [startX + dx / zoom, startY + dy / zoom]);
        hover(pointer);
        ghost.hidden = surface.contains(document.elementFromPoint(clientX, clientY));
        document.body.appendChild(ghost).style.translate = `${clientX + 8}px ${clientY + 8}px`;
      } else [x, y] = [startX + dx, startY + dy];
      drawSoon();
    };
    const end = (/** @type {PointerEvent} */ up) => {
      gesture.abort();
      ghost.remove();
      if (!hasMoved && up.type === "pointerup")
        return select(card && (current = card.id), down.shiftKey || down.metaKey || down.ctrlKey);
      if (!card || !origin) return;
      const position = places.get(card.id) ?? origin;
      if (!ghost.hidden) places.set(card.id, origin);
      drawSoon();
      drop(card.id, position, up);
      hover();
    };
    addEventListener("pointermove", move, gesture);
    addEventListener("pointerup", end, gesture);
    addEventListener("pointercancel", end, gesture);
  });
  surface.addEventListener("dblclick", (event) => cardAt(event) && open(current));
  const onWheel = (/** @type {WheelEvent} */ event) => {
    event.preventDefault();
    const { left, top } = surface.getBoundingClientRect();
    // A pinch on a trackpad comes as a wheel with Ctrl.
    if (event.ctrlKey || event.metaKey)
      return zoomBy(Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 100), [
        event.clientX - left,
        event.clientY - top,
      ]);
    [x, y, isSteered] = [x - event.deltaX, y - event.deltaY, true];
    drawSoon();
  };
  surface.addEventListener("wheel", onWheel, { passive: false });
  surface.addEventListener("keydown", (event) => {
    const parent = cards.get(current)?.parent ?? null;
    const row = children.get(parent) ?? [];
    const at = row.findIndex((card) => card.id === current);
    const go = (/** @type {number | null | undefined} */ id) => () => (
      reveal(id ?? current),
      select(current, event.shiftKey)
    );
    /** @type {Record<string, (() => unknown) | undefined>} */
    const keys = {
      ArrowUp: go(parent),
      ArrowDown: go(children.get(current)?.[0].id),
      ArrowLeft: go(row[at - 1]?.id),
      ArrowRight: go(row[at + 1]?.id),
      " ": go(current),
      Enter: () => open(current),
      Escape: () => select(undefined),
      "+": () => zoomBy(1.25),
      "-": () => zoomBy(0.8),
      0: () => fit(),
    };
    if (event.ctrlKey || event.metaKey || !keys[event.key]) return;
    if (event.key !== "Escape") event.preventDefault();
    keys[event.key]?.();
  });
  new ResizeObserver(() => (isSteered ? reveal(current) : fit(LEGIBLE))).observe(surface);

  const zooms = [
    iconButton("away", "Zoom out", () => zoomBy(0.8)),
    iconButton("add", "Zoom in", () => zoomBy(1.25)),
    iconButton("fit", "Fit", () => fit()),
  ];
  return {
    element: h("div", "canvas", surface, h("div", "floating zooms", controls, zooms)),
    refresh,
    reveal,
    refreshAll: () => mounted.forEach((_, id) => refresh(id)),
    /** @param {Card[]} all */
    show(all) {
      const [oldX] = places.get(0) ?? [0];
      [cards, children] = [new Map(all.map((card) => [card.id, card])), Map.groupBy(all, (card) => card.parent)];
      const wasMoved = cards.get(0)?.position;
      places = layOut(children);
      // The root stays where it is on screen while branches grow below it.
      if (!wasMoved) x -= ((places.get(0)?.[0] ?? 0) - oldX) * zoom;
      if (!isSteered) fit(LEGIBLE);
      this.refreshAll();
      drawSoon();
    },
  };
}
