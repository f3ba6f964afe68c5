// The call tree as an icicle chart. Height is bytes of stack. Width only makes room: deeper chains
// get more of it, and the deepest always keeps enough for its names.
class Icicle {
  static NAME_WIDTH = 170;
  static LEAST_WIDTH = 18;
  static MOST_CELLS = 2500;
  static MOST_LEVELS = 400;

  constructor(onSelect) {
    this.area = byId('icicle');
    this.onSelect = onSelect;
    this.area.onkeydown = event => this.press(event);
    byId('zoom-out').onclick = () => this.zoomOut();
    byId('zoom-reset').onclick = () => this.zoom(this.root);
    new ResizeObserver(() => this.root && this.draw()).observe(this.area);
  }

  show(root, limit) {
    this.root = root;
    this.limit = limit;
    if (root) this.zoom(root);
    else this.area.replaceChildren();
  }

  zoom(call) {
    this.top = this.current = call;
    byId('zoom-out').disabled = byId('zoom-reset').disabled = call === this.root;
    this.draw();
    this.onSelect(call);
  }

  zoomOut() { if (this.top?.parent) this.zoom(this.top.parent); }

  select(call) {
    if (!call) return;
    if (!this.cells.has(call)) return this.zoom(call);
    this.cells.get(this.current)?.classList.remove('current');
    this.current = call;
    this.cells.get(call).classList.add('current');
    this.onSelect(call);
  }

  press(event) {
    if (!this.root) return;
    const call = this.current;
    const siblings = call.parent?.children ?? [call];
    const beside = step => this.select(siblings[siblings.indexOf(call) + step]);
    const action = {
      ArrowDown: () => this.select(call.children[0]),
      ArrowUp: () => this.select(call.parent),
      ArrowLeft: () => beside(-1),
      ArrowRight: () => beside(1),
      Enter: () => this.zoom(call),
      Escape: () => this.zoomOut(),
      Home: () => this.zoom(this.root),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  draw() {
    const chain = this.top.chain();
    const deepest = Math.max(...chain.slice(chain.indexOf(this.top)).map(call => call.end));
    // A distant limit would leave no height for the frames.
    const limitShows = this.limit > this.top.top && this.limit - deepest < (deepest - this.top.top) / 2;
    this.from = this.top.top;
    this.span = Math.max((limitShows ? Math.max(deepest, this.limit) : deepest) - this.from, 8) * 1.04;
    this.width = this.area.clientWidth;
    this.scale = this.area.clientHeight / this.span;
    this.cells = new Map();
    this.area.replaceChildren();
    this.drawCall(this.top, 0, this.width, true, 0);
    this.cells.get(this.current)?.classList.add('current');
    if (limitShows) {
      const line = element('div', {className: 'limit-line'}, `limit ${number(this.limit)}`);
      line.style.top = `${this.y(this.limit)}px`;
      this.area.append(line);
    }
    this.drawAxis();
  }

  y(bytes) { return Math.round((bytes - this.from) * this.scale); }

  drawAxis() {
    const step = 2 ** Math.max(2, Math.ceil(Math.log2(this.span / 12)));
    const ticks = [];
    for (let at = Math.ceil(this.from / step) * step; at <= this.from + this.span && ticks.length < 20;
         at += step) {
      const tick = element('span', {}, step >= 1024 && at > 0 ? `${number(at / 1024)}K` : number(at));
      tick.style.top = `${this.y(at)}px`;
      ticks.push(tick);
    }
    byId('axis').replaceChildren(...ticks);
  }

  box(className, x, width, top, bottom, name, note) {
    const height = Math.max(this.y(bottom) - this.y(top), 1);
    const cell = element('div', {className: `cell ${className}`, title: `${name}\n${note}`});
    const upright = width >= 14 && width < 70 && height > Math.max(1.5 * width, 50);
    if (upright || (width >= 44 && height >= 14)) cell.append(width < 400 ? brief(name) : name);
    if (width >= 90 && height >= 34) cell.append(element('small', {className: 'clip'}, note));
    cell.classList.add(upright ? 'upright' : height >= 19 ? 'tall' : height < 4 ? 'thin' : 'flat');
    Object.assign(cell.style, {
      left: `${Math.round(x)}px`, width: `${Math.round(x + width) - Math.round(x)}px`,
      top: `${this.y(top)}px`, height: `${height}px`});
    this.area.append(cell);
    return cell;
  }

  drawCall(call, x, width, onDeepest, level) {
    if (width < 2 * Icicle.LEAST_WIDTH && !onDeepest) return this.drawClosed(call, x, width);
    const children = call.children.filter(child => !child.startsRun);
    // Where a call pushes its return address, callees start below the frame.
    const bottom = children.reduce((most, child) => Math.max(most, child.top),
                                   call.top + Math.max(call.bytes, call.fn?.frame ?? 0));
    const tone = !call.fn && call.startsRun ? 'added' : call.worst || onDeepest ? 'worst' : 'other';
    const cell = this.box(`${tone} ${call.fn?.cause ? 'open' : ''}`, x, width, call.top,
                          Math.min(bottom, call.end), call.name,
                          [counted(call.bytes, 'byte'), call.place].filter(Boolean).join(' · '));
    cell.onclick = () => call === this.top ? this.zoomOut() : this.zoom(call);
    this.cells.set(call, cell);

    const open = level < Icicle.MOST_LEVELS && (onDeepest || this.cells.size < Icicle.MOST_CELLS);
    const widths = open ? this.share(call, children, width, onDeepest) : [];
    widths.forEach((childWidth, i) => {
      this.drawCall(children[i], x, childWidth, onDeepest && children[i] === call.deepest, level + 1);
      x += childWidth;
      width -= childWidth;
    });
    this.drawRest(call, children.slice(widths.length), x, width, bottom);
    if (call.next?.startsRun) this.drawCall(call.next, 0, this.width, true, level + 1);
  }

  // A call with all that lies below it as one box, where there is no width to show more.
  drawClosed(call, x, width) {
    const cell = this.box('other closed', x, width, call.top, call.end, call.name,
                          `${counted(call.end - call.top, 'byte')} with its callees`);
    cell.style.setProperty('--own', `${call.bytes * this.scale}px`);
    cell.onclick = () => this.zoom(call);
    this.cells.set(call, cell);
  }

  // Stands for the callees that got no room, or for the further levels of a recursion.
  drawRest(call, hidden, x, width, bottom) {
    if (hidden.length === 1 && width >= 4) {
      this.drawClosed(hidden[0], x, width);
    } else if (hidden.length > 0 && hidden[0].end > bottom && width >= 4) {
      this.box('rest', x, width, bottom, hidden[0].end, `${number(hidden.length)} more`,
               `down to ${number(hidden[0].end)}`).onclick = () => this.zoom(hidden[0]);
    } else if (call.children.length === 0 && call.end > bottom) {
      this.box('rest', x, width, bottom, call.end, 'deeper calls', counted(call.end - bottom, 'byte'));
    }
  }

  // The widths of the first children. The others are too narrow to draw.
  share(call, children, width, onDeepest) {
    if (children.length === 0) return [];
    // Tail calls lie over their caller's frame, so part of that is kept clear.
    if (children.every(child => child.top <= call.top) && call.bytes > 0) width *= 0.8;
    const weights = children.map(child => (child.end - child.top + 16) ** 1.3);
    const sum = list => list.reduce((a, b) => a + b, 0);
    let first = width * weights[0] / sum(weights);
    const wanted = onDeepest ? Icicle.NAME_WIDTH + (width - Icicle.NAME_WIDTH) * 0.55 : width * 0.4;
    first = Math.min(width, Math.max(first, wanted, Icicle.LEAST_WIDTH));

    // Of many callees, a few drawn legibly say more than all of them as slivers.
    if (width - first < Icicle.LEAST_WIDTH) return [width];
    const left = width - first;
    const others = weights.slice(1);
    const fit = Math.max(Math.floor(left / 50), Math.min(3, Math.floor(left / Icicle.LEAST_WIDTH) - 1));
    const shown = others.slice(0, Math.max(fit, 0));
    const room = shown.length < others.length ? left - Math.min(30, left / (shown.length + 1)) : left;
    const total = sum(shown);
    return [first, ...shown.map(weight => room * (weight / total + 1 / shown.length) / 2)];
  }
}
