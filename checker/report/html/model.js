// The analysis that html.cpp wrote, and the call tree, which is unrolled only as far as it is seen.
const data = JSON.parse(document.getElementById('data').textContent);

const functions = data.functions.map(
  ([name, symbol, place, address, frame, frameKnown, known, bounded, cause, calls], id) =>
    ({id, name, symbol, place, address, frame, frameKnown, known, bounded, cause, calls}));
for (const cause of data.causes) {
  if (cause.function >= 0) functions[cause.function].cause ||= cause.kind;
}

const number = value => value.toLocaleString('en-US');
const atLeast = (value, exact) => exact ? number(value) : value > 0 ? `${number(value)}+` : '?';
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

// For narrow places: "ns::List<int>::add(int)" gives "List::add".
function brief(name) {
  if (!name.includes('::') || name.startsWith('<') || name.includes('operator')) return name;
  for (let last = ''; name !== last;) [last, name] = [name, name.replace(/<[^<>]*>|\([^()]*\)/g, '')];
  return name.replace(/ const$/, '').split(' ').at(-1).split('::').filter(Boolean).slice(-2).join('::');
}

// Text from the input only ever becomes a text node.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
const byId = id => document.getElementById(id);

// Each function that `caller` can call, once, deepest first.
function calleesOf(caller) {
  const found = new Map();
  for (let i = 0; i < caller.calls.length; i += 2) {
    const target = caller.calls[i], depth = caller.calls[i + 1];
    const set = target < 0 ? data.sets[~target] : {targets: [target]};
    for (const id of set.targets) {
      if (found.get(id)?.depth >= depth) continue;
      found.set(id, {fn: functions[id], depth, method: set.method});
    }
  }
  return [...found.values()].sort((a, b) => b.depth + b.fn.known - a.depth - a.fn.known);
}

function callersOf(callee) {
  const holds = data.sets.map(set => set.targets.includes(callee.id));
  const found = [];
  for (const fn of functions) {
    let deepest = null;
    for (let i = 0; i < fn.calls.length; i += 2) {
      const target = fn.calls[i], depth = fn.calls[i + 1];
      if ((target < 0 ? !holds[~target] : target !== callee.id) || deepest?.depth >= depth) continue;
      deepest = {fn, depth, method: target < 0 ? data.sets[~target].method : undefined};
    }
    if (deepest) found.push(deepest);
  }
  return found.sort((a, b) => b.depth - a.depth);
}

// One call in the tree. It lies from `top` to `top + bytes`, and the deepest chain below it reaches
// `end`. A stack's worst chain comes from the solver, and is linked through `next`.
class Call {
  constructor(fields) { Object.assign(this, fields); }

  static of(fn, parent, top) {
    return new Call({fn, parent, top, name: fn.name, place: fn.place, end: top + fn.known,
                     bytes: Math.min(fn.frame, fn.known)});
  }

  // The thread and each thing on top of it are runs of their own, which start at full width.
  static ofStack(stack) {
    let first = null, last = null, run = [], top = 0;
    for (const [id, bytes, name, place, calls] of stack.chain) {
      const call = new Call({fn: functions[id], parent: last, top, bytes, name, place, worst: true,
                             startsRun: run.length === 0});
      if (last) last.next = call;
      first ??= call;
      last = call;
      top += bytes;
      run.push(call);
      for (const member of run) member.end = top;
      if (call.fn ? !calls : call.startsRun) run = [];
    }
    return first;
  }

  get children() { return this.unrolled ??= this.unroll(); }

  unroll() {
    const active = new Set(this.ancestry().map(call => call.fn));
    const children = this.next ? [this.next] : [];
    for (const {fn, depth} of this.fn ? calleesOf(this.fn) : []) {
      // What reaches past the caller's own bound is a call that a rule or a stack check cuts off.
      if (active.has(fn) || fn === this.next?.fn || this.top + depth + fn.known > this.end) continue;
      children.push(Call.of(fn, this, this.top + depth));
    }
    return children;
  }

  ancestry() {
    const calls = [];
    for (let call = this; call; call = call.parent) calls.push(call);
    return calls.reverse();
  }

  // The callee on the deepest chain, unless that chain ends in this frame.
  get deepest() {
    const first = this.children[0];
    return this.next ?? (first && first.end >= this.top + this.bytes ? first : undefined);
  }

  // The deepest chain that passes through this call.
  chain() {
    const MOST_CALLS = 400;
    const calls = this.ancestry();
    for (let call = this.deepest; call && calls.length < MOST_CALLS; call = call.deepest) {
      calls.push(call);
    }
    return calls;
  }
}
