// The flame graph: blue is the program and its libraries, orange is MPI, and grey is no code.
// The address holds the zoom as a path of functions, so that it outlasts a change of rank, window or metric.

const frameHeight = 22;
const mostMarkedHits = 300;
const flameHelp =
    'Click a frame to zoom, and double-click it for its source. Arrow keys move; Escape zooms out.';

function chosenFlame() {
    const {tree} = chosenCode();
    if (!tree?.rows.length) return null;
    return view('flame') === 'bottom-up' ? bottomUp(topDown(tree)) : topDown(tree);
}

const zoomKey = (frame) => pathTo(frame).map(({facts}) => facts.id.toString(36)).join('.');

/// As far along the path as this tree has it.
function zoomedFrame(root) {
    let frame = root;
    for (const step of view('zoom').split('.')) {
        const next = frame.children.find(({facts}) => facts.id.toString(36) === step);
        if (!next) break;
        frame = next;
    }
    return frame;
}

/// The matching frames, the widest first, and the cost that lies under any of them.
const searchFlame = remembered((root, query) => {
    const isHit = ({parent, facts}) => query !== '' && parent !== null && contains(facts.name, query);
    const hits = framesUnder(root).filter(isHit).sort((a, b) => b.total - a.total);
    const all = new Set(hits);
    const outermost = hits.filter((hit) => !pathTo(hit.parent).some((frame) => all.has(frame)));
    return {hits, all, cost: sumOf(outermost.map(({total}) => total))};
});

const chosenHits = (root) => searchFlame(root, view('search').trim());

/// Zooms in just so far that the next hit can be read.
function stepToHit(by) {
    const root = chosenFlame();
    const hits = root ? chosenHits(root).hits : [];
    if (hits.length === 0) return;
    const from = Number(view('hit')) || (by > 0 ? 0 : 1);
    const index = (clamp(from, 0, hits.length) - 1 + by + hits.length) % hits.length;
    const around = [root, ...pathTo(hits[index])].find(({total}) => total <= 10 * hits[index].total);
    go({hit: String(index + 1), zoom: zoomKey(around)}, 'hit');
    document.querySelector('#flame .current')?.scrollIntoView({block: 'nearest'});
}

function searchStatus() {
    const root = chosenFlame();
    if (!root || view('search').trim() === '') return '';
    const {hits, cost} = chosenHits(root);
    if (hits.length === 0) return 'No frame matches';
    const zoomed = zoomedFrame(root);
    const isOutside = ({start, total}) =>
        start >= zoomed.start + zoomed.total || start + total <= zoomed.start;
    const outside = hits.filter(isOutside).length;
    const place = hits[view('hit') - 1] ? `${Number(view('hit'))} of ` : '';
    const share = cost < root.total / 2000 ? 'under 0.1%' : formatShare(cost, root.total);
    return `${place}${countOf(hits.length, 'frame')}, ${share}${
        outside ? `; ${outside} outside the zoom` : ''}`;
}

function frameColour({facts: {name, module}, isMpi}) {
    if (isMpi) return '--hue:38;--saturation:90%';
    if (!module || name.startsWith('[')) return '--hue:215;--saturation:10%';
    const shade = [...module].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 997, 0);
    return `--hue:${196 + (shade % 36)};--saturation:${48 + (shade % 30)}%`;
}

const frameTitle = ({facts: {name, mark}}) => name + (mark ? ` [${mark}]` : '');

/// A narrow frame drops the parameters and then the outer scopes, which say least.
function frameLabel(frame, letters) {
    let label = frameTitle(frame);
    if (label.length <= letters || frame.facts.mark) return label;
    label = label.replace(/(?<=\w)\([^()]*\)( const)?$/, '');
    while (label.length > letters && /^\w+::/.test(label)) label = label.replace(/^\w+::/, '');
    return label;
}

function describeFrame(frame, root) {
    const place = [frame.facts.module, frame.facts.source].filter(Boolean).join(', ');
    const cost = numberFormats[columnOf(chosenCode().tree, 'cost').unit](frame.total);
    return `${frameTitle(frame)}: ${formatShare(frame.total, root.total)}, ${cost}${place && ` (${place})`}`;
}

function moveInFlame(frame, drawn, event) {
    const row = drawn.filter(({depth}) => depth === frame.depth);
    const moves = {
        ArrowUp: frame.parent,
        ArrowDown: drawn.find(({parent}) => parent === frame),
        ArrowLeft: row[row.indexOf(frame) - 1],
        ArrowRight: row[row.indexOf(frame) + 1]
    };
    if (!(event.key in moves)) return;
    event.preventDefault();
    moves[event.key]?.button.focus();
}

/// Those above the zoom, and under it those that are wide enough to see or lead to a hit.
function framesToDraw(zoomed, hits) {
    const leading = new Set(hits.flatMap(pathTo));
    const isDrawn = (frame) => frame.total > zoomed.total / 400 || leading.has(frame);
    const drawn = [zoomed];
    for (const frame of drawn) drawn.push(...frame.children.filter(isDrawn));
    for (let frame = zoomed.parent; frame; frame = frame.parent) drawn.unshift(frame);
    return drawn;
}

function drawFlame() {
    const root = chosenFlame();
    if (!root) return absenceNote();
    const zoomed = zoomedFrame(root);
    const {hits, all} = chosenHits(root);
    const current = hits[view('hit') - 1];
    const drawn = framesToDraw(zoomed, [...hits.slice(0, mostMarkedHits), current ?? root]);
    const status = element('p', {id: 'flame-detail', class: 'detail'},
                           current ? describeFrame(current, root) : flameHelp);
    const percent = (cost) => `${clamp((100 * cost) / zoomed.total, 0, 100)}%`;
    const letters = byId('cards').clientWidth / 7.5;
    const frameButton = (frame) => {
        const describe = () => status.textContent = describeFrame(frame, root);
        const onclick = ({detail: clicks}) => {
            if (clicks > 1 && functions.has(zoomed.facts.id)) return go(openingOf(zoomed.facts.id));
            go({zoom: zoomKey(frame), hit: null});
            byId('zoomed').focus({preventScroll: true});
        };
        const box = `left:${percent(frame.start - zoomed.start)};width:${percent(frame.total)}`;
        const attributes = {
            id: frame === zoomed ? 'zoomed' : null,
            class: classes(frame.depth < zoomed.depth && 'above', all.has(frame) && 'found',
                           frame === current && 'current'),
            tabindex: frame === zoomed ? 0 : -1,
            style: `${box};top:${frame.depth * frameHeight}px;${frameColour(frame)}`,
            onclick,
            onpointerenter: describe,
            onfocus: describe,
            onkeydown: (event) => moveInFlame(frame, drawn, event)
        };
        const isReadable = frame.total > zoomed.total / 60;
        const label = isReadable && frameLabel(frame, (letters * frame.total) / zoomed.total);
        if (label !== frameTitle(frame)) attributes['aria-label'] = frameTitle(frame);
        return frame.button = button(attributes, label);
    };
    const style = `height:${(drawn.at(-1).depth + 1) * frameHeight}px`;
    return [
        element('div', {id: 'flame', role: 'group', 'aria-label': 'Flame graph', style},
                drawn.map(frameButton)),
        status
    ];
}

function flameTools() {
    const onkeydown = ({key, shiftKey}) => key === 'Enter' && stepToHit(shiftKey ? -1 : 1);
    const field =
        {id: 'flame-search', placeholder: 'Search  /', 'aria-label': 'Search the flame graph', onkeydown};
    const step = (by, title, sign) =>
        button({title, 'aria-label': title, onclick: () => stepToHit(by)}, sign);
    const steps = span('switch', step(-1, 'Previous match', '‹'), step(1, 'Next match', '›'));
    const reset = button({id: 'flame-reset', onclick: () => go({zoom: null, hit: null})}, 'Zoom out');
    return [
        live(element('span', {id: 'flame-found', class: 'faint', role: 'status'}), searchStatus),
        watch(steps, () => steps.hidden = view('search').trim() === ''),
        searchField('search', field, {hit: null}), watch(reset, () => reset.hidden = view('zoom') === ''),
        switchOf('flame', [['', 'Top-down'], ['bottom-up', 'Bottom-up']], {zoom: null, hit: null}),
        metricSwitch()
    ];
}
