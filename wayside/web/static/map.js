// Draws every asset on one canvas: Leaflet's own markers stall at a few thousand.
const loading = fetch("/map.json").then((response) => response.json());
const MOST_ROUND = 4000; // beyond this many in view, assets are small squares
const MOST_LABELLED = 40;
const CLICK_PX = 12;

class AssetMap {
  constructor(map, data) {
    Object.assign(this, { map, data, lit: new Set(), hidden: new Set(), flag: 1, inView: [] });
    // Web Mercator pixels at zoom 0.
    this.x = Float64Array.from(data.lng, (lng) => 128 + (256 * lng) / 360);
    this.y = Float64Array.from(data.lat, (lat) => 128 - (128 / Math.PI) * Math.atanh(Math.sin((lat * Math.PI) / 180)));
    this.canvas = L.DomUtil.create("canvas", "assets leaflet-zoom-hide", map.getPane("markerPane"));
    if (data.route.length) L.polyline(data.route, { color: "#b9c4c9", weight: 7, interactive: false }).addTo(map);
    L.control.scale({ imperial: false }).addTo(map);
    map.on("click", (event) => this.open(this.rowAt(event.containerPoint)));
    map.on("mousemove", (event) => this.hover(this.rowAt(event.containerPoint)));
    this.fit(data.ids.map((_, row) => row));
    map.on("moveend resize", () => this.draw());
  }

  filter(flag, hidden) {
    Object.assign(this, { flag, hidden: new Set(hidden) });
    this.draw();
  }

  light(ids) {
    const wanted = new Set(ids);
    this.lit = new Set(this.data.ids.flatMap((id, row) => (wanted.has(id) ? [row] : [])));
    this.fit([...this.lit]);
  }

  fit(rows) {
    const { lat, lng } = this.data;
    const corner = (pick) => [lat, lng].map((axis) => rows.reduce((best, row) => pick(best, axis[row]), axis[rows[0]]));
    const bounds = [corner(Math.min), corner(Math.max)];
    if (rows.length) this.map.fitBounds(bounds, { padding: [50, 50], maxZoom: 20, animate: false });
    this.draw();
  }

  draw() {
    const { map, data, canvas } = this;
    const size = map.getSize();
    const corner = map.getPixelBounds().min;
    const scale = 2 ** map.getZoom();
    this.inView = [];
    this.x.forEach((worldX, row) => {
      const passes = data.flags[row] & this.flag && !this.hidden.has(data.category[row]);
      const x = worldX * scale - corner.x;
      const y = this.y[row] * scale - corner.y;
      if ((passes || this.lit.has(row)) && x > 0 && y > 0 && x < size.x && y < size.y) this.inView.push({ row, x, y });
    });
    L.DomUtil.setPosition(canvas, map.containerPointToLayerPoint([0, 0]));
    Object.assign(canvas, { width: size.x * devicePixelRatio, height: size.y * devicePixelRatio });
    canvas.style.width = `${size.x}px`;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const lit = this.inView.filter(({ row }) => this.lit.has(row));
    const round = this.inView.length <= MOST_ROUND;
    pen.globalAlpha = this.lit.size ? 0.45 : 1;
    this.dots(pen, this.inView, round ? 5 : 0);
    pen.globalAlpha = 1;
    if (lit.length <= MOST_ROUND) this.dots(pen, lit, 12, "#ffd83d");
    this.dots(pen, lit, lit.length <= MOST_ROUND ? 6 : 0);
    const named = this.lit.size ? lit : this.inView;
    Object.assign(pen, { fillStyle: "#17262c", font: "600 12px sans-serif" });
    if (named.length <= MOST_LABELLED) this.labels(pen, named);
    Object.assign(canvas.dataset, { drawn: this.inView.length, lit: lit.length });
  }

  dots(pen, points, radius, colour) {
    const filled = new Set(); // a city's assets fall on far fewer cells of the screen
    // Changing the pen's colour is slow, so each category is drawn in one go.
    for (const [category, group] of Map.groupBy(points, ({ row }) => this.data.category[row])) {
      pen.fillStyle = colour ?? this.data.colours[category];
      for (const { x, y } of group) {
        if (radius) {
          pen.beginPath();
          pen.arc(x, y, radius, 0, 2 * Math.PI);
          pen.fill();
        } else {
          const cell = (y >> 1) * 65536 + (x >> 1);
          if (!filled.has(cell)) pen.fillRect(x & ~1, y & ~1, 2, 2);
          filled.add(cell);
        }
      }
    }
  }

  labels(pen, points) {
    const taken = [];
    for (let { row, x, y } of points) {
      while (taken.some((other) => Math.abs(other.x - x) < 60 && Math.abs(other.y - y) < 13)) y += 13;
      taken.push({ x, y });
      pen.fillText(this.data.ids[row], x + 14, y + 4);
    }
  }

  rowAt(point) {
    let best = { distance: CLICK_PX };
    for (const { row, x, y } of this.inView) {
      const distance = Math.hypot(x - point.x, y - point.y) - this.lit.has(row);
      if (distance < best.distance) best = { distance, row };
    }
    return best.row;
  }

  hover(row) {
    const container = this.map.getContainer();
    container.title = this.data.ids[row] ?? "";
    container.style.cursor = row === undefined ? "" : "pointer";
  }

  open(row) {
    if (row !== undefined) emitEvent("asset_clicked", this.data.ids[row]);
  }
}

// Calls made before the map is ready wait for it.
let attached;
window.assetMap = new Promise((resolve) => (attached = resolve));
window.attachAssetMap = async (map) => attached(new AssetMap(map, await loading));
