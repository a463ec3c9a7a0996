// The findings, by cost, each with links to its evidence: the ranks, the window, the function and the line.

/// The part of the wall time that a kind of finding is about.
const partOfKind = {
    'io': 'io',
    'blocked': 'blocked',
    'oversubscribed': 'core_wait',
    'binding': 'core_wait',
    'thread-imbalance': 'openmp_wait',
    'imbalance': 'mpi',
    'changing-imbalance': 'mpi',
    'serialization': 'mpi',
    'idle-rank': 'mpi',
    'small-messages': 'mpi'
};

/// The window in which a part of the time most exceeds its usual share.
function worstWindow({parts}, part) {
    const wholes = upTo(sliceCount).map((slice) => sumOf(parts.map(({values}) => values[slice])));
    const usual = sumOf(part.values) / sumOf(wholes);
    let worst = {first: 0, end: sliceCount, excess: 0};
    let run = {first: 0, excess: 0};
    wholes.forEach((whole, slice) => {
        if (run.excess <= 0) run = {first: slice, excess: 0};
        run.excess += part.values[slice] - usual * whole;
        if (run.excess > worst.excess) worst = {...run, end: slice + 1};
    });
    return worst;
}

const chip = (changes, ...text) => link(changes, {class: 'chip'}, text);

function windowChip({kind, window: times}) {
    if (sliceCount === 0) return null;
    const choose = (range, text) => chip({time: windowKey(range), at: 'timeline'}, text + windowText(range));
    if (times) return choose({first: nearestEdge(times[0]), end: nearestEdge(times[1])}, '');
    const {all, isWallTime} = data.job.timeline;
    const part = isWallTime && all.parts.find(({key}) => key === partOfKind[kind]);
    return part && choose(worstWindow(all, part), `most ${part.name}: `);
}

function rankChips({ranks}) {
    if (ranks === '' || data.ranks.length < 2) return null;
    const numbers = numbersIn(ranks).filter((number) => ranksByNumber.has(String(number)));
    const at = sliceCount > 0 ? 'timeline' : 'balance';
    if (numbers.length === data.ranks.length) return chip({rank: null, marked: null, at}, 'all ranks');
    if (numbers.length > 3) return chip({rank: null, marked: ranks, at}, nameRanks(ranks));
    return numbers.map((number) => chip({rank: String(number), marked: null, at}, `rank ${number}`));
}

/// They undo a choice of rank and window, which the finding does not follow.
function codeChips({kind, what, cause, function: name}) {
    const isOffCore = ['io', 'blocked'].includes(kind) && data.job.wall;
    const whole = {rank: null, time: null, metric: isOffCore ? 'wall-time' : null};
    const places =
        [...new Set(`${what} ${cause}`.match(linePattern))].filter((place) => idOfLine(place) !== null);
    const id = idOfFunction(name);
    return [
        id !== null && chip({...whole, ...openingOf(id)}, span('code', name)),
        places.map((place) => chip({...whole, ...openingOf(idOfLine(place), place)}, span('code', place)))
    ];
}

function costBadge({kind, lost, isFailure}) {
    if (!lost || isFailure)
        return div('badge', element('b', {}, isFailure ? asSentence(kind) : kind ? 'Finding' : 'Warning'));
    const longest = highestOf(data.findings.map((finding) => finding.lost));
    const bar = element('i', {style: `width:${formatShare(lost, longest)}`});
    return div('badge', element('b', {}, formatDuration(lost)), element('small', {}, 'to gain'), bar);
}

function drawFinding(finding, number) {
    const {kind, what, cause, remedy, blocks, isFailure} = finding;
    const text = [
        element('p', {}, withLinks(/^[a-z]+[ ,]/.test(what) ? asSentence(what) : what)),
        cause && element('p', {class: 'faint'}, withLinks(cause)), drawBlocks(blocks, `finding${number}`),
        remedy && element('p', {class: 'remedy'}, remedy),
        div('chips', rankChips(finding), windowChip(finding), codeChips(finding))
    ];
    const style = `--part:var(--${partOfKind[kind] ?? 'compute'})`;
    return element('li', {class: classes(isFailure && 'failure', !kind && 'warning'), style},
                   costBadge(finding), div('text', text));
}

function drawFindings() {
    const none =
        data.withoutFindings || (data.findings.length === 0 && 'There are no findings and no warnings.');
    return [
        none && element('p', {class: 'faint'}, none),
        element('ol', {class: 'findings'}, data.findings.map(drawFinding))
    ];
}
