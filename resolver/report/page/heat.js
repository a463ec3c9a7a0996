// The heat map of ranks and functions. Where ranks share a column it shows their highest, so none hides.

const heat = {
    rows: [],
    row: 0,
    rank: 0,
    chosen: -1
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
    if (heat.chosen >= 0) pen.strokeRect(columnOf(heat.chosen) * cell, 1, cell, height - 2);
    if (canvas.matches(':focus-visible'))
        pen.strokeRect(columnOf(heat.rank) * cell, heat.row * heatRowHeight, cell, heatRowHeight);
}

function pointAtHeat(row, rank) {
    const clamp = (index, list) => Math.max(0, Math.min(index, list.length - 1));
    [heat.row, heat.rank] = [clamp(row, heat.rows), clamp(rank, data.ranks)];
    const {name, values, format} = heat.rows[heat.row];
    const {number, host, data: state} = data.ranks[heat.rank];
    const amount = values[heat.rank] === null ? '' : format(values[heat.rank]);
    const remark = state === 'complete' ? '' : ` (${state})`;
    byId('heat-detail').textContent =
        `rank ${number}${host ? ` on ${host}` : ''}, ${name}: ${amount}${remark}`;
}

function listenToHeat(choose) {
    const canvas = byId('heat-cells');
    canvas.addEventListener('mousemove', ({offsetX, offsetY}) => {
        const row = Math.max(0, Math.min(Math.floor(offsetY / heatRowHeight), heat.rows.length - 1));
        const column = Math.floor((offsetX / canvas.clientWidth) * heatColumns());
        pointAtHeat(row, rankInCell(heat.rows[row], firstRankOf(column), firstRankOf(column + 1)));
    });
    const toggle = () => choose(heat.rank === heat.chosen ? -1 : heat.rank);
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

function heatRow(name, values, format) {
    const complete = values.filter((value, rank) => value !== null && data.ranks[rank].data === 'complete');
    const highest = (list) => list.reduce((most, value) => Math.max(most, value), 0);
    const mean = complete.reduce((sum, value) => sum + value, 0) / complete.length;
    return {
        name,
        values,
        format,
        most: highest(values),
        ratio: mean > 0 ? (highest(complete) / mean).toFixed(2) : ''
    };
}

function showHeat(choose) {
    const [split, format, clock] =
        data.all.wall ? ['wall', formatTime, ' (wall time)'] : ['cost', formatCost, ''];
    heat.rows = [
        ...activities.map(([key, name]) => heatRow(
                              name + clock, data.ranks.map((rank) => rank[split]?.[key] ?? null), format)),
        ...data.heat.map((row) => heatRow(markedName(data.functions[row.function]), row.self, formatCost)),
    ].filter((row) => row.most > 0);
    const useful = data.ranks.length > 1 && heat.rows.length > 0;
    showSection('balance', useful);
    if (!useful) return;
    byId('heat-names')
        .append(...heat.rows.map((row) => element('div', {class: 'code', title: row.name}, row.name)));
    byId('heat-ratios').append(...heat.rows.map((row) => element('div', {class: 'number'}, row.ratio)));
    const labelled = data.ranks.length <= 12 ? data.ranks : [data.ranks[0], data.ranks.at(-1)];
    byId('heat-axis').append(...labelled.map((rank) => element('span', {}, `rank ${rank.number}`)));
    byId('heat-axis').style.justifyContent = labelled === data.ranks ? 'space-around' : 'space-between';
    byId('heat-scale').style.background =
        `linear-gradient(90deg, ${heatColours.map((colour) => `rgb(${colour})`)})`;
    byId('heat-detail').textContent = 'Click a column to see that rank alone.';
    listenToHeat(choose);
}
