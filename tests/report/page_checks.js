// Uses the HTML report as a reader would, through its elements alone. The title takes the outcome.
const one = selector => document.querySelector(selector);
const all = selector => [...document.querySelectorAll(selector)];
const texts = selector => all(selector).map(found => found.textContent);
const cell = name => all('.cell').find(found => found.title.startsWith(`${name}\n`));
const press = key => one('#icicle').dispatchEvent(new KeyboardEvent('keydown', {key}));

function expect(actual, wanted) {
  if (JSON.stringify(actual) === JSON.stringify(wanted)) return;
  throw new Error(`got ${JSON.stringify(actual)}, wanted ${JSON.stringify(wanted)}`);
}

function search(text) {
  one('#search').value = text;
  one('#search').dispatchEvent(new Event('input'));
}

function useFirmware() {
  expect(texts('#stacks .pill'), ['over', 'unproven', 'fits']);
  expect(texts('#chain .name'), ['fmt_task', 'snprintf', 'convert', 'put', 'saved context']);
  expect(texts('#chain .row > :first-child'), ['24', '136', '2,000', '64', '68']);
  expect(Math.round(cell('convert').offsetHeight / cell('snprintf').offsetHeight), 15);
  expect(texts('.limit-line'), ['limit 2,048']);

  cell('convert').click();
  expect([cell('convert').offsetTop, cell('snprintf')], [0, undefined]);
  press('Escape');
  expect(cell('snprintf').offsetTop, 0);
  for (const key of ['ArrowDown', 'ArrowRight', 'Enter']) press(key);
  expect(one('#chain h3').textContent, 'Worst chain through put: 224 bytes');
  expect(texts('#details .name'), ['convert', 'snprintf', 'main']);

  search('HANDLER');
  expect(texts('#functions .name'), ['UART_Handler', 'SysTick_Handler']);
  one('#columns button').click();
  expect(texts('#functions .name'), ['SysTick_Handler', 'UART_Handler']);
  all('#stacks button')[2].click();
  expect(texts('#chain .name'), ['main', 'put', 'exception frame', 'UART_Handler',
                                 'UART_Handler', 'SysTick_Handler']);
  expect(one('#causes pre').textContent.split('\n')[0], '[[recursion]]');

  const background = () => getComputedStyle(document.body).backgroundColor;
  const before = background();
  one('#theme').click();
  expect(background() === before, false);
}

function readHostileNames() {
  const name = String.raw`<\/script><\!--<img src=x>"'\N&lt;{0}[a](1)\x1b[2J\x0a\xff`
                 .replace('\\/', '/').replace('\\!', '!');
  for (const stack of all('#stacks button')) stack.click();
  expect([one('#input').textContent, texts('#functions .name')[0]], [name, name]);
  expect(all('img').length, 0);
}

function useLargeProgram() {
  search('target89999');
  one('#functions .name').click();
  expect(texts('#details h3'), ['target89999', '10,000 callers, by the bytes in use at the call']);
  search('');
  expect(one('#count').textContent, '100,000');
  expect(all('*').length < 2000, true);
}

function run(scenario) {
  scenario();
  expect(performance.getEntriesByType('resource'), []);
  document.title = 'passed';
}
