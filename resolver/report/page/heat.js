// The heat map of ranks and functions. Where ranks share a column it shows their highest, so none hides.

const heat = {
    rows: [],
    row: 0,
    rank: 0
};
const heatRowHeight = 20;
const heatColours =
    [[0, 34, 78], [65, 77, 107], [124, 123, 120], [188, 175, 111], [254, 232, 56]];  // cividis

function heatColour(level) {
    const place = Math.min(level * (heatColours.length - 1), heatColours.length - 1.001);
    const [low, high] = heatColours.slice(Math.floor(place));
    return `rgb(${low.map((channel, i) => Math.round(channel + (high[i] - channel) * (place % 1)))})`;
}

const heatColumns = () =>
    Math.max(1, Math.min(data.ranks.length, Math.floor(byId('heat-cells').clientWidth / 3)));
const firstRankOf = (column) => Math.ceil((column * data.ranks.length) / heatColumns());

/// The index of the rank that a cell shows.
function rankInCell(row, first, end) {
    let highest = first;
    for (let rank = first + 1; rank < end; ++rank) {
        if ((row.values[rank] ?? -1) > (row.values[highest] ?? -1)) highest = rank;
    }
    return highest;
}

function drawHeat() {
    const canvas = byId('heat-cells');
    if (!canvas) return;
    const [width, height] = [canvas.clientWidth, heat.rows.length * heatRowHeight];
    Object.assign(canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
    canvas.style.height = `${height}px`;
    const pen = canvas.getContext('2d');
    pen.scale(devicePixelRatio, devicePixelRatio);
    const starts = Array.from({length: heatColumns() + 1}, (_, column) => firstRankOf(column));
    const cell = width / (starts.length - 1);
    heat.rows.forEach((row, y) => starts.slice(1).forEach((end, x) => {
        const value = row.values[rankInCell(row, starts[x], end)];
        if (value === null) return;  // no data is a gap, never a zero
        pen.fillStyle = heatColour(value / row.most);
        pen.fillRect(x * cell, y * heatRowHeight, cell > 12 ? cell - 1 : Math.ceil(cell), heatRowHeight - 1);
    }));
    const columnOf = (rank) => starts.findLastIndex((start) => start <= rank);
    Object.assign(pen, {strokeStyle: '#e4572e', lineWidth: 2});
    if (chosen.index >= 0) pen.strokeRect(columnOf(chosen.index) * cell, 1, cell, height - 2);
    if (canvas.matches(':focus-visible'))
        pen.strokeRect(columnOf(heat.rank) * cell, heat.row * heatRowHeight, cell, heatRowHeight);
}

function pointAtHeat(row, rank) {
    const clamp = (index, list) => Math.max(0, Math.min(index, list.length - 1));
    [heat.row, heat.rank] = [clamp(row, heat.rows), clamp(rank, data.ranks)];
    const {name, cells} = heat.rows[heat.row];
    const {number, host, data: state} = data.ranks[heat.rank];
    const amount = textOf(cells[heat.rank]);
    const remark = state === 'complete' ? '' : ` (${state})`;
    byId('heat-detail').textContent =
        `rank ${number}${host ? ` on ${host}` : ''}, ${name}: ${amount}${remark}`;
}

function listenToHeat(canvas) {
    canvas.addEventListener('mousemove', ({offsetX, offsetY}) => {
        const row = Math.max(0, Math.min(Math.floor(offsetY / heatRowHeight), heat.rows.length - 1));
        const column = Math.floor((offsetX / canvas.clientWidth) * heatColumns());
        pointAtHeat(row, rankInCell(heat.rows[row], firstRankOf(column), firstRankOf(column + 1)));
    });
    const toggle = () => chooseRank(heat.rank === chosen.index ? -1 : heat.rank);
    canvas.addEventListener('click', toggle);
    canvas.addEventListener('keydown', (event) => {
        const step = {
            ArrowUp: [-1, 0],
            ArrowDown: [1, 0],
            ArrowLeft: [0, -1],
            ArrowRight: [0, 1],
            PageUp: [0, -64],
            PageDown: [0, 64]
        }[event.key];
        if (event.key === 'Enter') toggle();
        if (!step) return;
        event.preventDefault();
        pointAtHeat(heat.row + step[0], heat.rank + step[1]);
        drawHeat();
    });
    for (const change of ['focus', 'blur']) canvas.addEventListener(change, drawHeat);
    addEventListener('resize', drawHeat);
}

function heatRow(name, cells) {
    const values = cells.map(valueOf);
    const complete = values.filter((value, rank) => value !== null && data.ranks[rank].data === 'complete');
    const highest = (list) => list.reduce((most, value) => Math.max(most, value), 0);
    const mean = complete.reduce((sum, value) => sum + value, 0) / complete.length;
    return {
        name,
        values,
        cells,
        most: highest(values),
        ratio: mean > 0 ? (highest(complete) / mean).toFixed(2) : ''
    };
}

/// The table's first column is the rank, and each further one becomes a row of the map.
function heatWidget(table) {
    heat.rows = table.columns.map(({label}, at) => heatRow(label, table.rows.map((row) => row[at])))
                    .slice(1)
                    .filter((row) => row.most > 0);
    const canvas = element(
        'canvas',
        {id: 'heat-cells', tabindex: 0, 'aria-label': 'Heat map: arrows move, Enter chooses the rank'});
    listenToHeat(canvas);
    const labelled = data.ranks.length <= 12 ? data.ranks : [data.ranks[0], data.ranks.at(-1)];
    const spacing = `justify-content:${labelled === data.ranks ? 'space-around' : 'space-between'}`;
    const scale = `background:linear-gradient(90deg, ${heatColours.map((colour) => `rgb(${colour})`)})`;
    return [
        element('header', {class: 'faint'}, 'less', element('span', {id: 'heat-scale', style: scale}),
                'the most in its row'),
        element('div', {id: 'heat'},
                element('div', {id: 'heat-names'},
                        heat.rows.map(({name}) => element('div', {class: 'code', title: name}, name))),
                canvas,
                element('div', {id: 'heat-ratios'},
                        heat.rows.map(({ratio}) => element('div', {class: 'number'}, ratio))),
                element('div'),
                element('div', {id: 'heat-axis', class: 'faint', style: spacing},
                        labelled.map(({number}) => element('span', {}, `rank ${number}`))),
                element('div', {class: 'faint number'}, 'max/mean')),
        element('p', {id: 'heat-detail', class: 'detail', role: 'status'},
                'Click a column to see that rank alone.')
    ];
}
