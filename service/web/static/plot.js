// A scatter plot that pans and zooms. A crowd of points is written straight into pixels, which needs no GPU.

const CROWD = 3000; // more points than this in sight are drawn as pixels, and fewer as discs
const MAX_LABELS = 120;
const LABELS_TRIED = 400;
const MARGIN = 36;
const MAX_ZOOM = 2000;
const MAX_STRETCH = 1.6; // the axes mean nothing, so one may stretch to fill the canvas
const LINE = 16;

export class Plot {
  points = { x: [], y: [], labels: [], type: [] }; // x and y are within about -1 and 1
  selected = -1;
  onlyType = null;
  #hovered = -1;
  #view = { x: 0, y: 0, zoom: 1 };
  #bounds = { x: 0, y: 0, width: 2, height: 2 };
  #pointers = new Map();
  #frame = 0;
  #image = null;

  /** `colours()` gives {types, other, ink, paper}, each as #rrggbb; `open(at)` is told of a click on a point. */
  constructor(canvas, colours, open) {
    Object.assign(this, { canvas, colours, open, context: canvas.getContext("2d") });
    new ResizeObserver(() => this.redraw()).observe(canvas);
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#release(event);
    canvas.onpointerleave = () => this.#hover(-1);
    canvas.onkeydown = (event) => this.#key(event);
    canvas.onfocus = canvas.onblur = () => this.redraw();
  }

  show({ x, y, labels, type }) {
    this.points = { x: Float32Array.from(x), y: Float32Array.from(y), labels, type: Int8Array.from(type) };
    const span = (values) => values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [0, 0]);
    const [[left, right], [top, bottom]] = [span(x), span(y)];
    this.#bounds = {
      x: (left + right) / 2,
      y: (top + bottom) / 2,
      width: right - left || 2,
      height: bottom - top || 2,
    };
    this.#hovered = -1;
    if (this.#view.zoom === 1) this.reset();
    else this.redraw();
  }

  reset() {
    this.#view = { x: this.#bounds.x, y: this.#bounds.y, zoom: 1 };
    this.redraw();
  }

  /** Close enough to read the names around the point. */
  centre(at) {
    const { x, y } = this.points;
    this.#view = { x: x[at], y: y[at], zoom: Math.max(this.#view.zoom, 1.5, Math.sqrt(x.length / 40)) };
    this.redraw();
  }

  /** The place under (left, top) stays there. */
  zoomBy(factor, left = this.canvas.clientWidth / 2, top = this.canvas.clientHeight / 2) {
    const before = this.#screen();
    this.#view.zoom = Math.min(MAX_ZOOM, Math.max(0.7, this.#view.zoom * factor));
    const after = this.#screen();
    this.#view.x += (left - before.left) / before.scaleX - (left - after.left) / after.scaleX;
    this.#view.y += (top - before.top) / before.scaleY - (top - after.top) / after.scaleY;
    this.redraw();
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.draw();
    });
  }

  /** A point is at (left + x * scaleX, top + y * scaleY) in CSS pixels. */
  #screen() {
    const [{ clientWidth: width, clientHeight: height }, { x, y, zoom }] = [this.canvas, this.#view];
    const fitX = (zoom * Math.max(1, width - 2 * MARGIN)) / this.#bounds.width;
    const fitY = (zoom * Math.max(1, height - 2 * MARGIN)) / this.#bounds.height;
    const [scaleX, scaleY] = [Math.min(fitX, MAX_STRETCH * fitY), Math.min(fitY, MAX_STRETCH * fitX)];
    return { width, height, scaleX, scaleY, left: width / 2 - x * scaleX, top: height / 2 - y * scaleY };
  }

  #inSight({ width, height, scaleX, scaleY, left, top }) {
    const { x, y, type } = this.points;
    const found = new Int32Array(x.length);
    let count = 0;
    for (let at = 0; at < x.length; at++) {
      const across = left + x[at] * scaleX;
      const down = top + y[at] * scaleY;
      const isWanted = this.onlyType === null || type[at] === this.onlyType;
      if (isWanted && across >= 0 && across < width && down >= 0 && down < height) found[count++] = at;
    }
    return found.subarray(0, count);
  }

  draw() {
    const [screen, colours, { canvas, context }] = [this.#screen(), this.colours(), this];
    if (!screen.width) return;
    const ratio = Math.min(2, devicePixelRatio);
    const [width, height] = [Math.round(screen.width * ratio), Math.round(screen.height * ratio)];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    const visible = this.#inSight(screen);
    const radius = Math.max(2.5, Math.min(6, 90 / Math.sqrt(visible.length)));
    if (visible.length > CROWD) this.#drawPixels(screen, visible, colours, ratio);
    else this.#drawDiscs(screen, visible, colours, radius);
    this.#drawLabels(screen, visible, colours, radius);
  }

  #drawPixels({ scaleX, scaleY, left, top }, visible, colours, ratio) {
    const [{ width, height }, { x, y, type }] = [this.canvas, this.points];
    if (this.#image?.width !== width || this.#image.height !== height) this.#image = new ImageData(width, height);
    const pixels = new Uint32Array(this.#image.data.buffer);
    const packed = (hex) =>
      new Uint32Array(Uint8Array.from(`${hex}ff`.match(/\w\w/g), (byte) => parseInt(byte, 16)).buffer)[0];
    const palette = Uint32Array.from([colours.other, ...colours.types], packed);
    const size = Math.round(ratio * (visible.length > 40000 ? 1.4 : visible.length > 10000 ? 2 : 3));
    const paper = packed(colours.paper);
    pixels.fill(paper);
    for (const at of visible) {
      const column = Math.min(width - size, ((left + x[at] * scaleX) * ratio) | 0);
      const row = Math.min(height - size, ((top + y[at] * scaleY) * ratio) | 0);
      const colour = palette[type[at] + 1];
      if (type[at] < 0 && pixels[row * width + column] !== paper) continue; // grey does not cover a colour
      for (let down = 0; down < size; down++) {
        for (let across = 0; across < size; across++) pixels[(row + down) * width + column + across] = colour;
      }
    }
    this.context.putImageData(this.#image, 0, 0);
  }

  #drawDiscs({ width, height, scaleX, scaleY, left, top }, visible, colours, radius) {
    const [{ context }, { x, y, type }] = [this, this.points];
    context.clearRect(0, 0, width, height);
    for (const at of visible) {
      context.fillStyle = colours.types[type[at]] ?? colours.other;
      context.beginPath();
      context.arc(left + x[at] * scaleX, top + y[at] * scaleY, radius, 0, 2 * Math.PI);
      context.fill();
    }
  }

  /** The selected and hovered points are named first, then others wherever there is room. */
  #drawLabels({ width, height, scaleX, scaleY, left, top }, visible, colours, radius) {
    const [{ context, canvas }, { x, y, labels }] = [this, this.points];
    const aimed = canvas.matches(":focus-visible") ? this.#nearest(width / 2, height / 2, Infinity) : -1;
    const ringed = [...new Set([this.#hovered, this.selected, aimed])].filter((at) => at >= 0);
    const others = visible.length > CROWD ? [] : visible.subarray(0, LABELS_TRIED);
    const place = (at) => [left + x[at] * scaleX, top + y[at] * scaleY];
    // Among few points, a name also keeps clear of the other discs.
    const discs = visible.length > LABELS_TRIED ? [] : Array.from(visible, place);
    const taken = discs.map(([across, down]) => ({ start: across - radius, end: across + radius, down, half: radius }));
    const most = taken.length + (discs.length ? MAX_LABELS : MAX_LABELS / 4);
    const font = getComputedStyle(canvas).fontFamily;
    Object.assign(context, { textBaseline: "middle", lineJoin: "round", fillStyle: colours.ink });
    for (const at of new Set([...ringed, ...others])) {
      const [[across, down], isRinged] = [place(at), ringed.includes(at)];
      if (taken.length >= most) break;
      const text = labels[at].length > 28 && !isRinged ? `${labels[at].slice(0, 27)}…` : labels[at];
      context.font = `${isRinged ? "600 13px" : "12px"} ${font}`;
      const [length, gap] = [context.measureText(text).width, radius + (isRinged ? 8 : 4)];
      const sides = [
        [gap, 0],
        [-gap - length, 0],
        [-length / 2, -gap - 6],
        [-length / 2, gap + 6],
      ];
      const boxes = sides.map(([dx, dy]) => ({
        start: across + dx,
        end: across + dx + length,
        down: down + dy,
        half: LINE / 2,
      }));
      const fitting = boxes.filter((box) => box.start >= 0 && box.end <= width);
      const hits = (box) => (b) =>
        b.start < box.end + 2 && box.start < b.end + 2 && Math.abs(b.down - box.down) < b.half + box.half - 2;
      const box = fitting.find((candidate) => !taken.some(hits(candidate))) ?? (isRinged && fitting[0]);
      if (isRinged) {
        Object.assign(context, { strokeStyle: colours.ink, lineWidth: 2 });
        context.beginPath();
        context.arc(across, down, radius + 3, 0, 2 * Math.PI);
        context.stroke();
      }
      if (!box) continue;
      taken.push(box);
      Object.assign(context, { strokeStyle: colours.paper, lineWidth: 3 });
      context.strokeText(text, box.start, box.down);
      context.fillText(text, box.start, box.down);
    }
  }

  #nearest(across, down, reach) {
    const [screen, { x, y }] = [this.#screen(), this.points];
    let [best, least] = [-1, reach * reach];
    for (const at of this.#inSight(screen)) {
      const distance =
        (screen.left + x[at] * screen.scaleX - across) ** 2 + (screen.top + y[at] * screen.scaleY - down) ** 2;
      if (distance < least) [best, least] = [at, distance];
    }
    return best;
  }

  #pan(right, down) {
    const { scaleX, scaleY } = this.#screen();
    this.#view.x -= right / scaleX;
    this.#view.y -= down / scaleY;
    this.redraw();
  }

  #hover(at) {
    if (at === this.#hovered) return;
    this.#hovered = at;
    this.canvas.classList.toggle("pointing", at >= 0);
    this.redraw();
  }

  #wheel(event) {
    event.preventDefault();
    this.zoomBy(
      Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : event.ctrlKey ? 0.01 : 0.002)),
      event.offsetX,
      event.offsetY,
    );
  }

  #press(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, { x: event.offsetX, y: event.offsetY, moved: 0 });
  }

  /** One pointer drags, and two also pinch. */
  #move({ pointerId, offsetX: x, offsetY: y }) {
    const own = this.#pointers.get(pointerId);
    if (!own) return this.#hover(this.#nearest(x, y, 14));
    const other = [...this.#pointers.values()].find((pointer) => pointer !== own);
    if (other) {
      const apart = (pointer) => Math.hypot(pointer.x - other.x, pointer.y - other.y) || 1;
      this.zoomBy(apart({ x, y }) / apart(own), (x + other.x) / 2, (y + other.y) / 2);
      other.moved = Infinity;
    }
    this.#pan((x - own.x) / this.#pointers.size, (y - own.y) / this.#pointers.size);
    Object.assign(own, { x, y, moved: own.moved + Math.hypot(x - own.x, y - own.y) });
  }

  #release({ pointerId, type, pointerType }) {
    const own = this.#pointers.get(pointerId);
    this.#pointers.delete(pointerId);
    if (type !== "pointerup" || !own || own.moved > 6) return;
    const at = this.#nearest(own.x, own.y, pointerType === "touch" ? 24 : 14);
    if (at >= 0) this.open(at);
  }

  #key(event) {
    const openCentre = () => {
      const at = this.#nearest(this.canvas.clientWidth / 2, this.canvas.clientHeight / 2, Infinity);
      if (at >= 0) this.open(at);
    };
    const action = {
      ArrowLeft: () => this.#pan(40, 0),
      ArrowRight: () => this.#pan(-40, 0),
      ArrowUp: () => this.#pan(0, 40),
      ArrowDown: () => this.#pan(0, -40),
      "+": () => this.zoomBy(1.5),
      "=": () => this.zoomBy(1.5),
      "-": () => this.zoomBy(1 / 1.5),
      0: () => this.reset(),
      Enter: openCentre,
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }
}
