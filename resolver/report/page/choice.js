// The rank, the window and the metric that the reader has chosen, and the tables of code that follow them.

const edges = data.job.timeline?.edges ?? [];
const sliceCount = Math.max(edges.length - 1, 0);
const sliceLength = (slice) => edges[slice + 1] - edges[slice];

const chosenRank = () => (data.ranks.length > 1 && ranksByNumber.get(view('rank'))) || null;
const toggleRank = (number) => go({rank: address.get('rank') === String(number) ? null : String(number)});

/// Null for a rank whose details were pruned.
const chosenScope = () => (chosenRank() ? chosenRank().own ?? null : data.job);

function nearestEdge(ns) {
    const distance = (edge) => Math.abs(edges[edge] - ns);
    return upTo(edges.length).reduce((best, edge) => (distance(edge) < distance(best) ? edge : best));
}

/// In seconds, with digits enough that --time finds the same edge.
function edgeInSeconds(edge) {
    const usual = (edges.at(-1) - edges[0]) / sliceCount;
    for (let decimals = clamp(Math.ceil(9 - Math.log10(usual)), 0, 9);; ++decimals) {
        const text = (edges[edge] / 1e9).toFixed(decimals);
        if (decimals === 9 || nearestEdge(1e9 * text) === edge) return text;
    }
}

// A window is the slices from `first` to just before `end`. The address has it as --time does.
const windowKey = ({first, end}) => `${edgeInSeconds(first)}:${edgeInSeconds(end)}`;
const windowText = ({first, end}) => `${edgeInSeconds(first)} s to ${edgeInSeconds(end)} s`;
const sumOver = (values, range) => sumOf(range ? values.slice(range.first, range.end) : values);

const parseWindow = remembered((text) => {
    const [, from, to] = /^(\d*\.?\d*):(\d*\.?\d*)$/.exec(text) ?? [];
    if (sliceCount === 0 || !(from || to)) return null;
    const [first, end] = [nearestEdge(1e9 * from), to ? nearestEdge(1e9 * to) : sliceCount];
    return first < end ? {first, end} : null;
});

const chosenWindow = () => parseWindow(view('time'));

const hasCosts = blocksOf(data.job.costs.sections).some(({key}) => key === 'functions');
const showsWallTime = () => data.job.wall !== null && (view('metric') === 'wall-time' || !hasCosts);
const chosenCosts = () => chosenScope()?.[showsWallTime() ? 'wall' : 'costs'] ?? null;
const costsFollowWindow = () => chosenCosts()?.sliced.length !== 0;

function metricSwitch() {
    const name = ['cpu-clock', 'task-clock', 'cpu'].includes(data.metric) ? 'CPU time' : data.metric;
    return data.job.wall && hasCosts && switchOf('metric', [['', name], ['wall-time', 'Wall time']]);
}

/// Whose figures a card shows. It names only what the reader has narrowed, whether the card follows or not.
function scopeText({followsRank, followsWindow}) {
    const [rank, range] = [chosenRank(), chosenWindow()];
    const ranks = rank && (followsRank ? `of rank ${rank.number}` : 'of all ranks');
    const times = range && (followsWindow ? `from ${windowText(range)}` : 'over the whole run');
    return [ranks, times].filter(Boolean).join(', ');
}

const isTree = ({widget}) => widget === 'flame' || widget === 'calls';

/// A sliced table with the sums over a window, without the rows and the columns that have none.
function tableInWindow(table, range, whole) {
    const sum = ({slices}, row) => {
        let all = 0;
        forEachSlice(slices, row,
                     (slice, cost) => all += slice >= range.first && slice < range.end ? cost : 0);
        return all;
    };
    const places = upTo(table.columns.length).filter((at) => {
        const column = table.columns[at];
        return column.slices || column.label === 'cost' || !isNumeric(column);
    });
    const [main, total] = [isTree(table) ? 'total' : 'self', 'total'].map((label) => placeOf(table, label));
    const summed = table.rows.map((cells, row) => {
        const sums = table.columns.map((column) => (column.slices ? sum(column, row) : null));
        const cell = (at) => sums[table.columns[at].label === 'cost' ? main : at] ?? cells[at];
        return {sums, cells: places.map(cell), link: table.links[row]};
    });
    const kept = summed.filter(({sums}) => sums.some(Boolean));
    if (!isTree(table))
        kept.sort((a, b) => b.sums[main] - a.sums[main] || b.sums[total] - a.sums[total] || 0);
    return {
        ...table,
        columns: places.map((at) => ({...table.columns[at], whole})),
        rows: kept.map(({cells}) => cells),
        links: kept.map((row) => row.link)
    };
}

function pickCodeTables(sections) {
    const tables = blocksOf(sections).filter(({links}) => links);
    return {
        tree: tables.find(isTree),
        functions: tables.find(({key}) => key === 'functions'),
        lines: tables.find(({widget}) => widget === 'lines')
    };
}

const codeOf = remembered((costs, range) => {
    if (!costs) return {};
    if (!range || costs.sliced.length === 0) return pickCodeTables(costs.sections);
    const whole = sumOver(costs.wholeBySlice, range);
    const limit = ([name, table]) => [name, table && tableInWindow(table, range, whole)];
    return Object.fromEntries(Object.entries(pickCodeTables(costs.sliced)).map(limit));
});

/// The tables `tree`, `functions` and `lines`, as far as there are any.
const chosenCode = () => codeOf(chosenCosts(), chosenWindow());

/// Why a card is empty.
function absenceNote() {
    const rank = chosenRank();
    if (rank && !rank.own) {
        const command = element('code', {}, `mpiprof report --format=html --ranks=${rank.number}`);
        return detail(`This page holds no details of rank ${rank.number}. `, command, ' gives them.');
    }
    if (rank && rank.data !== 'complete')
        return detail(`Rank ${rank.number} has nothing here; its data is ${rank.data}.`);
    return detail('Nothing was measured here.');
}
