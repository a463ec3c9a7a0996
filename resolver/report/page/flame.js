// The flame graph, drawn from the top down: blue is the program and its libraries, orange is MPI.

const flame = {
    root: null,
    zoomed: null,
    drawn: []
};
const frameHeight = 21;

/// The rows come in reading order as [function, depth, total].
function buildFlame(view) {
    const root = {code: {name: 'all', module: ''}, depth: 0, start: 0, total: view.cost.total, children: []};
    const path = [root];
    for (const [index, depth, total] of view.tree) {
        const parent = path[depth];
        const before = parent.children.at(-1);
        const code = data.functions[index] ?? {name: '[cut stacks]', module: ''};
        const start = before ? before.start + before.total : parent.start;
        parent.children.push(path[depth + 1] = {code, parent, depth: depth + 1, start, total, children: []});
    }
    return root;
}

function frameColour({module, mpi}) {
    const shade = [...module].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 997, 0);
    if (mpi) return '--hue:38;--saturation:90%';
    return module ? `--hue:${185 + (shade % 50)};--saturation:${40 + (shade % 35)}%` :
                    '--hue:215;--saturation:8%';
}

function describeFrame({code, total}) {
    const place = [baseName(code.module), sourceOf(code.file, code.line)].filter(Boolean).join(', ');
    return `${markedName(code)}: ${formatShare(total, flame.root.total)}, ${formatCost(total)}${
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
        style: `${across};top:${node.depth * frameHeight}px;${frameColour(node.code)}`,
        onclick: () => zoomFlame(node).button.focus({preventScroll: true}),
        onmouseenter: describe,
        onfocus: describe,
        onkeydown: (event) => moveInFlame(node, event),
    },
                          markedName(node.code));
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
    const query = byId('flame-search').value;
    const matches = (node) => query !== '' && node.parent !== undefined && contains(node.code.name, query);
    const matched = (node) =>
        (matches(node) ? node.total : node.children.reduce((sum, child) => sum + matched(child), 0));
    for (const node of flame.drawn) node.button.classList.toggle('found', matches(node));
    byId('flame-found').textContent =
        query && flame.root ? `${formatShare(matched(flame.root), flame.root.total)} found` : '';
}

function showFlame(view) {
    const hasStacks = data.shape === 'stacks';
    showSection('stacks', hasStacks);
    if (!hasStacks || !view.cost?.total) return byId('flame').replaceChildren();
    zoomFlame(flame.root = buildFlame(view));
    byId('flame-detail').textContent =
        view.notKept ?? 'Click a frame to zoom. Arrow keys move, Enter zooms, Escape resets.';
}
