// A tree's table as linked frames, from the top down or from the bottom up, and as callers and callees.

const deepestCallers = 100;

// Frames that stand for no function.
const wholeRun = {
    id: -1,
    name: 'all',
    module: ''
};
const smallCalls = {
    id: -2,
    name: '[calls too small for this page]',
    module: ''
};

function addFrame(parent, facts, isMpi) {
    const frame =
        {facts, isMpi, parent, depth: parent ? parent.depth + 1 : 0, total: 0, self: 0, children: []};
    parent?.children.push(frame);
    return frame;
}

/// Each before its children.
function framesUnder(root) {
    const frames = [root];
    for (const frame of frames) frames.push(...frame.children);
    return frames;
}

function pathTo(frame) {
    const path = [];
    for (let above = frame; above.parent; above = above.parent) path.push(above);
    return path.reverse();
}

function placeFrames(root) {
    root.start = 0;
    for (const frame of framesUnder(root)) {
        frame.children.reduce((start, child) => (child.start = start) + child.total, frame.start);
    }
    return root;
}

const topDown = remembered((table) => {
    const [total, self] = [placeOf(table, 'total'), placeOf(table, 'self')];
    const path = [Object.assign(addFrame(null, wholeRun, false), {total: table.columns[total].whole})];
    table.links.forEach(([id, depth, , isMpi], row) => {
        const frame = path[depth + 1] = addFrame(path[depth], functions.get(id), isMpi);
        [frame.total, frame.self] = [valueAt(table, row, total), valueAt(table, row, self)];
    });
    return placeFrames(path[0]);
});

/// The first row has each function's own cost, and below it stand its callers.
const bottomUp = remembered((top) => {
    const root = Object.assign(addFrame(null, wholeRun, false), {total: top.total});
    const add = (leaf, cost) => {
        let place = root;
        for (let frame = leaf; cost > 0 && frame.parent && place.depth < deepestCallers;
             frame = frame.parent) {
            const known = place.known ??= new Map();
            if (!known.has(frame.facts)) known.set(frame.facts, addFrame(place, frame.facts, frame.isMpi));
            place = known.get(frame.facts);
            place.total += cost;
        }
    };
    for (const frame of framesUnder(top)) {
        add(frame, frame.self);
        const pruned = frame.total - frame.self - sumOf(frame.children.map(({total}) => total));
        if (pruned > top.total * 1e-12) add({facts: smallCalls, isMpi: false, parent: frame}, pruned);
    }
    for (const frame of framesUnder(root)) frame.children.sort((a, b) => b.total - a.total);
    return placeFrames(root);
});

/// The cost of the calls to and from a function, by the other function's id, and its `total`. Where a stack
/// holds the same call twice, it counts once.
function callsOf(table, id) {
    const calls = {callers: new Map(), callees: new Map(), total: 0};
    const path = [];
    table.links.forEach(([callee, depth, caller], row) => {
        path.length = depth;
        path.push(callee);
        if (callee !== id && caller !== id) return;
        const above = table.widget === 'flame' ? path.slice(0, -1) : [];
        if (above.some((one, i) => one === callee && above[i - 1] === caller)) return;
        const cost = valueIn(table, row, 'total');
        const add = (list, other) => list.set(other, (list.get(other) ?? 0) + cost);
        if (caller === id) add(calls.callees, callee);
        if (callee === id && functions.has(caller)) add(calls.callers, caller);
        if (callee === id && caller !== id && !above.includes(id)) calls.total += cost;
    });
    return calls;
}
