// The parts of the page around the chart, and how they steer each other.
const VERDICTS = {'fits': 'fits', 'no-limit': 'no limit', 'unproven': 'unproven', 'over': 'over'};
const pill = (verdict, text = VERDICTS[verdict]) =>
  element('span', {className: `pill ${verdict}`}, text);
const quiet = text => element('span', {className: 'quiet clip', title: text}, text);
const button = (text, onclick, className = '') => element('button', {className, onclick}, text);
const nameButton = (name, onclick, text = brief(name)) =>
  element('button', {className: 'name', title: name, onclick}, text);
const functionButton = (fn, text) => nameButton(fn.name, () => showFunction(fn, true), text);
const matcher = input => {
  const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  return text => words.every(word => text.includes(word));
};

// Fills `parent` a page at a time, so that the length of a list costs nothing.
function paged(parent, items, pageSize, render, wrap = more => more) {
  const add = from => {
    const made = items.slice(from, from + pageSize).map(render);
    parent.append(...made);
    const left = items.length - from - pageSize;
    if (left > 0) {
      const more = wrap(button(`Show more (${number(left)} left)`, () => {
        more.remove();
        const [first] = add(from + pageSize);
        (first.querySelector('button, summary') ?? first).focus();
      }, 'more'));
      parent.append(more);
    }
    return made;
  };
  parent.replaceChildren();
  add(0);
  return parent;
}

function row(bytes, name, note, part = 0) {
  const made = element('div', {className: 'row'}, element('span', {}, bytes), name, quiet(note));
  made.style.setProperty('--part', `${100 * part}%`);
  return made;
}

// Stacks

let shownStack = null;

// Every limit lies at one mark, so that bars compare by how full they are.
function stackBar(stack, limitAt, largest) {
  const piece = (className, property, part) => {
    const made = element('i', {className});
    made.style[property] = `${100 * Math.min(part, 1)}%`;
    return made;
  };
  if (stack.limit === null) return [piece('used', 'width', limitAt * stack.known / largest)];
  return [piece('room', 'width', limitAt),
          piece('used', 'width', limitAt * stack.known / Math.max(stack.limit, 1)),
          piece('limit', 'left', limitAt)];
}

function listStacks() {
  const most = measure => data.stacks.reduce((top, stack) => Math.max(top, measure(stack)), 1);
  const fullest = most(stack => stack.limit === null ? 0 : stack.known / Math.max(stack.limit, 1));
  const largest = most(stack => stack.known);
  const matches = matcher(byId('stack-search'));
  const render = stack => {
    const measured = stack.verdict !== 'unproven';
    const free = stack.limit === null ? '–' : measured ? number(stack.limit - stack.known) : '?';
    return stack.row = element('button', {
      className: `stack ${stack.verdict}`, title: stack.sentence, ariaLabel: stack.sentence,
      ariaPressed: stack === shownStack, onclick: () => showStack(stack)},
      element('span', {}, stack.name),
      element('span', {className: 'bar'}, ...stackBar(stack, 1 / Math.min(fullest, 2), largest)),
      element('span', {}, atLeast(stack.known, stack.bounded)),
      element('span', {}, stack.limit === null ? '–' : number(stack.limit)),
      element('span', {className: 'free'}, free), pill(stack.verdict));
  };
  paged(byId('stacks'), data.stacks.filter(stack => matches(stack.name.toLowerCase())), 10, render);
  if (data.stacks.length === 0) byId('stacks').append('No stack was found. Name one with --entry.');
}

function showTree(stack, root, caption) {
  if (shownStack) shownStack.row.ariaPressed = false;
  shownStack = stack;
  if (stack) stack.row.ariaPressed = true;
  byId('tree-caption').textContent = caption;
  byId('chain').replaceChildren();
  icicle.show(root, stack?.limit);
}

function showStack(stack) {
  const known = stack.verdict === 'unproven' ? `. Its known calls take ${number(stack.known)} bytes` : '';
  showTree(stack, Call.ofStack(stack), `${stack.sentence}${known}.`);
}

function showTreeOf(fn) {
  showTree(null, Call.of(fn, null, 0), fn.bounded
    ? `${fn.name} uses at most ${counted(fn.known, 'byte')}.`
    : `${fn.name} has no bound. Its known calls take ${counted(fn.known, 'byte')}.`);
}

// Beside the chart

function chainRows(calls, current) {
  const bytesOf = (call, i) => calls[i + 1] ? calls[i + 1].top - call.top : call.end - call.top;
  const largest = Math.max(1, ...calls.map(bytesOf));
  return calls.map((call, i) => {
    const name = nameButton(call.name, () => { icicle.zoom(call); icicle.area.focus(); });
    const made = row(number(bytesOf(call, i)), name, call.place, bytesOf(call, i) / largest);
    made.classList.toggle('current', call === current);
    made.onmouseenter = made.onmouseleave = event =>
      icicle.cells.get(call)?.classList.toggle('pointed', event.type === 'mouseenter');
    return made;
  });
}

function stackExtras(stack) {
  const parts = [];
  const shares = stack.shares.filter(([id]) => id >= 0);
  if (shares.length > 0) {
    parts.push(element('h3', {}, 'Handlers, with what is saved on entry'),
               paged(element('div'), shares, 20, ([id, bytes, inBound]) =>
                 row(atLeast(bytes, functions[id].bounded), functionButton(functions[id]),
                     inBound ? functions[id].place : 'not nested with the others')));
  }
  if (stack.causeCount > 0) {
    const sentences = new Set(stack.causes.map(index => data.causes[index].sentence));
    const items = [...sentences].map(sentence => element('li', {}, sentence));
    const left = stack.causeCount - stack.causes.length;
    if (left > 0) items.push(element('li', {}, `and ${number(left)} more`));
    parts.push(element('h3', {}, `No bound, for ${counted(stack.causeCount, 'cause')}`),
               element('ul', {}, ...items));
  }
  return parts;
}

function showChain(call) {
  const calls = call.chain();
  const title = call.worst || !call.parent ? 'Worst chain' : `Worst chain through ${call.name}`;
  byId('chain').replaceChildren(
    element('h3', {}, `${title}: ${counted(calls.at(-1).end, 'byte')}`), ...chainRows(calls, call));
  if (call.fn) {
    showFunction(call.fn, false);
    byId('chain').append(button('Callers and callees', () => showFunction(call.fn, true), 'more'));
  }
  if (shownStack) byId('chain').append(...stackExtras(shownStack));
  byId('announcement').textContent =
    `${call.name}, ${counted(call.bytes, 'byte')}, ${number(call.top)} bytes down`;
}

// Functions

const COLUMNS = [
  {title: 'Function', key: fn => fn.name, ascending: true},
  {title: 'Source', key: fn => fn.place, ascending: true},
  {title: 'Frame', key: fn => fn.frame},
  {title: 'Bound', key: fn => fn.known},
];
const table = {sorted: [...functions], column: null, ascending: false};

function sortFunctions(column) {
  table.ascending = column === table.column ? !table.ascending : Boolean(column.ascending);
  table.column = column;
  for (const each of COLUMNS) each.heading.ariaSort = null;
  column.heading.ariaSort = table.ascending ? 'ascending' : 'descending';
  const sign = table.ascending ? 1 : -1;
  table.sorted.sort((a, b) => {
    const left = column.key(a), right = column.key(b);
    return left < right ? -sign : left > right ? sign : a.id - b.id;
  });
  listFunctions();
}

function listFunctions() {
  const matches = matcher(byId('search'));
  const text = fn => fn.text ??= `${fn.name} ${fn.symbol} ${fn.place} ${fn.address}`.toLowerCase();
  const found = byId('search').value ? table.sorted.filter(fn => matches(text(fn))) : table.sorted;
  byId('count').textContent =
    (found === table.sorted ? '' : `${number(found.length)} of `) + number(functions.length);
  const render = fn => element('tr', {},
    element('td', {}, functionButton(fn, fn.name)),
    element('td', {className: 'quiet'}, fn.place),
    element('td', {}, atLeast(fn.frame, fn.frameKnown)),
    element('td', {}, atLeast(fn.known, fn.bounded)));
  paged(byId('functions'), found, 20, render,
        more => element('tr', {}, element('td', {colSpan: COLUMNS.length}, more)));
}

function callList(title, calls, bytesOf) {
  const render = call => row(bytesOf(call), functionButton(call.fn),
                             call.method ? `by pointer (${call.method})` : call.fn.place);
  return calls.length === 0 ? [] : [element('h3', {}, title), paged(element('div'), calls, 15, render)];
}

function showFunction(fn, reveal) {
  const callees = calleesOf(fn), callers = callersOf(fn);
  const toTree = () => { showTreeOf(fn); byId('tree-section').scrollIntoView(); icicle.area.focus(); };
  const causes = data.causes.filter(cause => cause.function === fn.id);
  const sentences = causes.length > 0 ? new Set(causes.map(cause => cause.sentence))
                                      : fn.cause ? [`${fn.name} ${fn.cause}`] : [];
  byId('details').replaceChildren(
    element('h3', {}, fn.name),
    element('p', {className: 'quiet'}, [fn.place, fn.address, fn.symbol].filter(Boolean).join(' · ')),
    element('p', {className: 'facts'},
            `Frame ${atLeast(fn.frame, fn.frameKnown)}, bound ${atLeast(fn.known, fn.bounded)}`),
    ...[...sentences].map(text =>
      element('p', {className: 'facts'}, pill('unproven', 'cause'), ` ${text}`)),
    button('Show its call tree', toTree),
    ...callList(`${counted(callees.length, 'callee')}, by the depth that each reaches`, callees,
                call => atLeast(call.depth + call.fn.known, call.fn.bounded)),
    ...callList(`${counted(callers.length, 'caller')}, by the bytes in use at the call`, callers,
                call => number(call.depth)));
  if (reveal) byId('details').focus();
}

// Causes

function causeEntry(cause, index) {
  const entry = element('details', {open: index === 0},
    element('summary', {}, pill('unproven', cause.kind), `${cause.sentence} `, quiet(cause.place)));
  const members = cause.cycle.length > 1 ? [...cause.cycle, cause.cycle[0]] : [cause.function];
  const links = members.filter(id => id >= 0).flatMap(id => [' → ', functionButton(functions[id])]);
  entry.append(element('p', {}, ...links.slice(1)));
  if (cause.rule) entry.append(element('pre', {tabIndex: 0}, cause.rule));
  return entry;
}

// Start

function switchTheme() {
  const style = document.documentElement.style;
  const dark = style.colorScheme ? style.colorScheme === 'dark'
                                 : matchMedia('(prefers-color-scheme: dark)').matches;
  style.colorScheme = dark ? 'light' : 'dark';
}

const icicle = new Icicle(showChain);

document.title = `${data.input}: ${VERDICTS[data.verdict]} · stackcheck`;
byId('input').textContent = data.input;
byId('verdict').append(pill(data.verdict));
byId('summary').textContent = [data.summary, ...data.notes].join(' ');
byId('theme').onclick = switchTheme;
byId('stack-search').hidden = data.stacks.length <= 10;
byId('stack-search').oninput = listStacks;
byId('search').oninput = listFunctions;
document.onkeydown = event => {
  if (event.key !== '/' || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  byId('search').focus();
};
for (const column of COLUMNS) {
  column.heading = element('th', {scope: 'col'}, button(column.title, () => sortFunctions(column)));
  byId('columns').append(column.heading);
}
for (const part of ['causes', 'assumptions']) {
  byId(`${part}-section`).hidden = byId(`${part}-link`).hidden = data[part].length === 0;
}
paged(byId('causes'), data.causes, 10, causeEntry);
paged(byId('assumptions'), data.assumptions, 50, text => element('li', {}, text));
sortFunctions(COLUMNS.at(-1));
listStacks();
if (data.stacks.length > 0) showStack(data.stacks[0]);
else if (functions.length > 0) showTreeOf(table.sorted[0]);
