// Curves through a few points, with labelled axes. The table's first column is x, on a logarithmic axis, and
// each further one is a curve. A faint column is a reference, and is dashed.

const plotColours = ['#2f7fc1', '#e69f00', '#b8639a', '#009e73', '#d55e00', '#56b4e9', '#8c6d31', '#9aa3b1'];
const plotArea = {
    left: 56,
    right: 580,
    top: 12,
    bottom: 250
};

/// Round values from below `least` to above `most`.
function roundSteps(least, most) {
    const rough = (most - least || 1) / 5;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= rough);
    const first = Math.floor(least / step);
    return Array.from({length: Math.max(Math.ceil(most / step) - first, 1) + 1},
                      (_, i) => (first + i) * step);
}

function powersOfTwo(least, most) {
    const [first, last] = [Math.floor(Math.log2(least)), Math.ceil(Math.log2(most))];
    const stride = Math.ceil((last - first) / 8) || 1;
    return Array.from({length: Math.max(Math.ceil((last - first) / stride), 1) + 1},
                      (_, i) => 2 ** (first + i * stride));
}

const scaleOf = (warp, least, most, from, to) => (value) =>
    from + (to - from) * (warp(value) - warp(least)) / (warp(most) - warp(least));

/// Ratios get a logarithmic axis too, so that a perfect speed-up is a straight line.
function verticalAxis(column, values) {
    const isShare = column.unit === 'share';
    const [least, most] = [Math.min(...values), Math.max(...values)];
    const ticks = isShare ? roundSteps(Math.min(least, 0), most) : powersOfTwo(least, most);
    return {
        ticks,
        y: scaleOf(isShare ? Number : Math.log, ticks[0], ticks.at(-1), plotArea.bottom, plotArea.top),
        text: (tick) => (isShare ? `${Number((100 * tick / column.whole).toFixed(1))}%` : String(tick))
    };
}

function plotWidget(table) {
    const {columns} = table;
    const cellsOf = (row) =>
        columns.map((_, at) => ({value: valueAt(table, row, at), text: textAt(table, row, at)}));
    const rows = rowNumbers(table).map(cellsOf);
    const [valueOf, textOf] = [({value}) => value, ({text}) => text];
    const {left, right, bottom} = plotArea;
    const x = scaleOf(Math.log, valueOf(rows[0][0]), valueOf(rows.at(-1)[0]), left + 12, right);
    const {ticks, y, text} = verticalAxis(columns[1], rows.flatMap((row) => row.slice(1).map(valueOf)));
    const label = (at, height, anchor, words) =>
        shape('text', {x: at, y: height, 'text-anchor': anchor}, words);
    const colourOf = (i) => (columns[i + 1].faint ? 'var(--faint)' : plotColours[i % plotColours.length]);
    const curve = (column, i) => {
        const points = rows.map((row) => [x(valueOf(row[0])), y(valueOf(row[i + 1])), row]);
        const mark = ([cx, cy, row]) =>
            shape('circle', {cx, cy, r: 4},
                  shape('title', {},
                        `${textOf(row[0])} ${columns[0].label}: ${column.label} ${textOf(row[i + 1])}`));
        return shape('g', {class: column.faint ? 'reference' : 'curve', style: `color:${colourOf(i)}`},
                     shape('polyline', {points: points.map(([at, height]) => `${at},${height}`).join(' ')}),
                     ...(column.faint ? [] : points.map(mark)));
    };
    let lastLabel = -Infinity;
    const hasRoom = (row) => x(valueOf(row[0])) - lastLabel >= 36 && (lastLabel = x(valueOf(row[0])));
    const names = columns.slice(1).map((column) => column.label);
    return [
        shape('svg', {
            class: 'plot',
            viewBox: '0 0 600 290',
            role: 'img',
            'aria-label': `${names} by ${columns[0].label}`
        },
              ...ticks.map((tick) => shape('line', {x1: left, x2: right + 12, y1: y(tick), y2: y(tick)})),
              ...ticks.map((tick) => label(left - 8, y(tick) + 4, 'end', text(tick))),
              ...rows.filter(hasRoom).map(
                  (row) => label(x(valueOf(row[0])), bottom + 18, 'middle', textOf(row[0]))),
              label((left + right) / 2, bottom + 36, 'middle', columns[0].label),
              ...columns.slice(1).map(curve)),
        legend(names.map((name, i) => [name, colourOf(i)]))
    ];
}
