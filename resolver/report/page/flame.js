// The flame graph, drawn from the top down: blue is the program and its libraries, orange is MPI.

const flame = {
    root: null,
    zoomed: null,
    drawn: [],
    query: ''
};
const frameHeight = 21;

function buildFlame(table) {
    const total = table.columns[placeOf(table, 'total')].whole;
    const root = {name: 'all', module: '', title: 'all', depth: 0, start: 0, total, children: []};
    const path = [root];
    table.links.forEach(([, depth, , mpi], row) => {
        const parent = path[depth];
        const before = parent.children.at(-1);
        const [name, mark, module, source, cost] =
            ['function', 'mark', 'module', 'source', 'cost'].map((label) => textIn(table, row, label));
        const start = before ? before.start + before.total : parent.start;
        const title = name + (mark && ` [${mark}]`);
        parent.children.push(path[depth + 1] = {
            name,
            title,
            module,
            source,
            cost,
            mpi,
            parent,
            start,
            depth: depth + 1,
            total: valueIn(table, row, 'total'),
            children: []
        });
    });
    return root;
}

function frameColour({module, mpi}) {
    const shade = [...module].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 997, 0);
    if (mpi) return '--hue:38;--saturation:90%';
    return module ? `--hue:${185 + (shade % 50)};--saturation:${40 + (shade % 35)}%` :
                    '--hue:215;--saturation:8%';
}

function describeFrame({title, module, source, cost, total}) {
    const place = [module, source].filter(Boolean).join(', ');
    return `${title}: ${formatShare(total, flame.root.total)}${cost ? `, ${cost}` : ''}${
        place && ` (${place})`}`;
}

function frameButton(node, isAbove) {
    const percent = (cost) => `${(100 * cost) / flame.zoomed.total}%`;
    const across = isAbove ? 'left:0;width:100%' :
                             `left:${percent(node.start - flame.zoomed.start)};width:${percent(node.total)}`;
    const describe = () => byId('flame-detail').textContent = describeFrame(node);
    node.button = element('button', {
        type: 'button',
        class: isAbove ? 'above' : null,
        tabindex: node === flame.zoomed ? 0 : -1,
        style: `${across};top:${node.depth * frameHeight}px;${frameColour(node)}`,
        onclick: () => zoomFlame(node).button.focus({preventScroll: true}),
        onmouseenter: describe,
        onfocus: describe,
        onkeydown: (event) => moveInFlame(node, event),
    },
                          node.title);
    return node.button;
}

function zoomFlame(zoomed) {
    flame.zoomed = zoomed;
    flame.drawn = [zoomed];
    for (const node of flame.drawn)
        flame.drawn.push(...node.children.filter((child) => child.total > zoomed.total / 300));
    const buttons = flame.drawn.map((node) => frameButton(node, false));
    for (let node = zoomed.parent; node; node = node.parent) buttons.push(frameButton(node, true));
    byId('flame').replaceChildren(...buttons);
    byId('flame').style.height = `${(flame.drawn.at(-1).depth + 1) * frameHeight}px`;
    searchFlame();
    return zoomed;
}

function moveInFlame(node, event) {
    const row = flame.drawn.filter((other) => other.depth === node.depth);
    const step = (by) => row[row.indexOf(node) + by];
    const moves = {
        ArrowUp: node.parent,
        ArrowDown: node.children.find((child) => child.button?.isConnected),
        ArrowLeft: step(-1),
        ArrowRight: step(1)
    };
    if (event.key === 'Escape') zoomFlame(flame.root).button.focus();
    if (!(event.key in moves)) return;
    event.preventDefault();
    moves[event.key]?.button.focus();
}

function searchFlame() {
    const {query} = flame;
    const matches = (node) => query !== '' && node.parent !== undefined && contains(node.name, query);
    const matched = (node) =>
        (matches(node) ? node.total : node.children.reduce((sum, child) => sum + matched(child), 0));
    for (const node of flame.drawn) node.button.classList.toggle('found', matches(node));
    byId('flame-found').textContent =
        query && flame.root ? `${formatShare(matched(flame.root), flame.root.total)} found` : '';
}

function flameWidget(table) {
    const oninput = (event) => {
        flame.query = event.target.value;
        searchFlame();
    };
    afterDrawing.push(() => zoomFlame(flame.root = buildFlame(table)));
    return [
        element('header', {}, element('span', {id: 'flame-found', class: 'faint', role: 'status'}),
                element('input', {
                    id: 'flame-search',
                    type: 'search',
                    placeholder: 'Search  /',
                    'aria-label': 'Search the flame graph',
                    value: flame.query,
                    oninput
                }),
                element('button', {type: 'button', onclick: () => zoomFlame(flame.root)}, 'Reset zoom')),
        element('div', {
            id: 'flame',
            role: 'group',
            'aria-label': 'Flame graph: arrows move, Enter zooms, Escape resets'
        }),
        element('p', {id: 'flame-detail', class: 'detail'},
                'Click a frame to zoom. Arrow keys move, Enter zooms, Escape resets.')
    ];
}
